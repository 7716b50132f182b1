import pytest

import pmuscan

CPUS = "sys/devices/system/cpu"


def topology(clusters_and_cores, **more):
    files = dict(more)
    for cpu, (cluster, core) in enumerate(clusters_and_cores):
        files |= {f"{CPUS}/cpu{cpu}/topology/cluster_id": cluster, f"{CPUS}/cpu{cpu}/topology/core_id": core}
    machine = {"arch": "aarch64", "cpus": f"0-{len(clusters_and_cores) - 1}", "files": files}
    return pmuscan.scan(machine).hardware.topology


RK3588 = [(0, 0), (0, 1), (0, 2), (0, 3), (1, 0), (1, 1), (2, 0), (2, 1)]


def test_cores_whose_ids_start_anew_in_each_cluster_stay_apart():
    places = topology(RK3588).places(range(8), "core")
    assert list(places.values()) == [(cpu,) for cpu in range(8)]
    assert list(places)[3:5] == ["S0-D0-CLS0-C3", "S0-D0-CLS1-C0"]


def test_the_cluster_is_left_out_where_the_core_id_is_enough():
    assert topology([(0, 0), (0, 0), (1, 4), (1, 5)]).places(range(4), "core") == {
        "S0-D0-C0": (0, 1),
        "S0-D0-C4": (2,),
        "S0-D0-C5": (3,),
    }


@pytest.mark.parametrize("per", ["socket", "die", "core", "node", "cpu"])
def test_a_place_leads_back_to_its_cpus(per):
    nodes = {"sys/devices/system/node/node0/cpulist": "0-3", "sys/devices/system/node/node1/cpulist": "4-7"}
    found = topology(RK3588, **nodes)
    places = found.places(range(8), per)
    assert {name: found.cpus_at(name) for name in places} == places
    assert len(places) == {"socket": 1, "die": 1, "core": 8, "node": 2, "cpu": 8}[per]


def test_what_the_files_do_not_tell():
    found = topology(RK3588)
    assert [found.cpus_at(name) for name in ("S1", "N0", "make-12")] == [None] * 3
    with pytest.raises(ValueError, match="does not tell the node of CPU 0"):
        found.places([0], "node")
