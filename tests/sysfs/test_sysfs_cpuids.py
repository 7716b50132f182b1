import sys

import pytest
from support import PROJECT, configs, run, write_files, write_pmus

import pmuscan
from pmuscan import perfdata

FIELD = PROJECT / "testdata/field"
LOONGSON = """\
system type\t\t: generic-loongson-machine

processor\t\t: 0
CPU Family\t\t: Loongson-64bit
Model Name\t\t: Loongson-3A6000-HV
ISA\t\t\t: loongarch32 loongarch64
"""


def with_copy(tmp_path, root):
    """The machine, and its snapshot."""
    machine = pmuscan.scan(root)
    machine.write_snapshot(tmp_path / "copy")
    return machine, pmuscan.scan(tmp_path / "copy")


def test_a_32_bit_arm_kernel_has_its_cores_table(tmp_path):
    for machine in with_copy(tmp_path, FIELD / "a72-32bit.snapshot"):
        assert (machine.arch, machine.cpuid) == ("armv7l", "0x00000000410fd083")
        assert configs(machine, "l1d_cache_refill_rd") == {"armv8_cortex_a72": 0x42}
    assert pmuscan.scan({"extends": FIELD / "a72-32bit.snapshot", "cpuid": "0x410fd034"}).arch == "armv7l"


def test_a_32_bit_recording_is_not_a_64_bit_machines(tmp_path):
    perfdata.write_machine(pmuscan.scan(FIELD / "a72-32bit.snapshot"), tmp_path / "in")
    with pytest.raises(pmuscan.InputError, match="recorded on armv7l, but this machine is aarch64"):
        perfdata.inject(pmuscan.scan({"cpuid": "0x410fd083"}), tmp_path / "in", tmp_path / "out")


def test_one_pmu_over_several_core_types():
    hardware = pmuscan.scan(FIELD / "one-pmu-three-cores.yaml").hardware
    assert hardware.core_types(hardware.pmus["armv8_pmuv3"]) == {
        "0x00000000412fd050": (0, 1, 2, 3),
        "0x00000000411fd411": (4, 5, 6),
        "0x00000000411fd440": (7,),
    }
    hardware = pmuscan.scan(FIELD / "one-pmu-three-cores.yaml", cpuid="0x410fd050").hardware
    assert hardware.core_types(hardware.pmus["armv8_pmuv3"]) == {"0x410fd050": tuple(range(8))}


@pytest.mark.parametrize("cpuinfo", [LOONGSON, LOONGSON.replace("Model Name", "model name").replace("ISA", "isa")])
def test_loongarch_takes_its_own_recording(tmp_path, cpuinfo):
    root = write_files(write_pmus(tmp_path / "m", {"cpu/type": "4"}), {"proc/cpuinfo": cpuinfo})
    for machine in with_copy(tmp_path, root):
        assert (machine.arch, machine.cpuid) == ("loongarch64", "Loongson-3A6000-HV")
    for model, status in (("Loongson-3A6000-HV", 0), ("Loongson-3C5000", 2)):
        perfdata.write_machine(pmuscan.scan({"cpuid": model}), tmp_path / model)
        assert perfdata.read_header(tmp_path / model).cpuid == model
        assert run("meta", "inject", tmp_path / model, "-o", tmp_path / f"{model}.out", "--root", root).status == status


def test_the_running_machines_byte_order_is_pythons(monkeypatch):
    other = "big" if sys.byteorder == "little" else "little"
    monkeypatch.setattr(sys, "byteorder", other)
    assert pmuscan.scan().byte_order == other


@pytest.mark.parametrize(
    ("description", "order"),
    [
        ({"arch": "mips64"}, "little"),
        ({"arch": "mips64", "files": {"sys/kernel/cpu_byteorder": "big"}}, "big"),
        ({"arch": "armv7b"}, "big"),
        ({"arch": "ppc64"}, "big"),
        ({"arch": "ppc64le"}, "little"),
    ],
)
def test_a_roots_byte_order(tmp_path, description, order):
    assert [machine.byte_order for machine in with_copy(tmp_path, description)] == [order, order]
    assert pmuscan.scan({"extends": tmp_path / "copy", "cpuid": "GenuineIntel-6-8F-8"}).byte_order == "little"


def clustered(nodes, cache, cpuid="GenuineIntel-6-AD-1", mask="0,6"):
    files = {f"sys/devices/system/node/node{number}/cpulist": cpus for number, cpus in enumerate(nodes)}
    files["sys/devices/system/cpu/cpu0/cache/index3/shared_cpu_list"] = cache
    pmus = {name: {"cpumask": mask} for name in ("uncore_cha_{0..5}", "uncore_imc_{0..7}", "uncore_upi_3")}
    return {"cpuid": cpuid, "cpus": "0-11", "packages": 2, "pmus": pmus, "files": files}


THREE_WAY = ["0-1", "2-3", "4-5", "6-7", "8-9", "10-11"]


@pytest.mark.parametrize(
    ("description", "chas", "imcs"),
    [
        (clustered(THREE_WAY, "0-5"), [0, 0, 2, 2, 4, 4], [2, 2, 0, 0, 4, 4, 2, 2]),
        (clustered(["0-2", "3-5", "6-8", "9-11", ""], "0-5"), [0, 0, 0, 3, 3, 3], [3, 3, 0, 0, 3, 3, 0, 0]),
        (clustered(["0-5", "6-11"], "0-5"), [0] * 6, [0] * 8),
        (clustered(THREE_WAY, "0-5", "GenuineIntel-6-8F-8"), [0] * 6, [0] * 8),
    ],
)
def test_a_unit_is_read_in_its_own_sub_numa_node(tmp_path, description, chas, imcs):
    for machine in with_copy(tmp_path, description):
        assert [pmu.cpus for pmu in machine.find_pmus("uncore_cha")] == [(cpu, cpu + 6) for cpu in chas]
        assert [pmu.cpus for pmu in machine.find_pmus("uncore_imc")] == [(cpu, cpu + 6) for cpu in imcs]
        assert machine.pmus["uncore_upi_3"].cpus == (0, 6)
        assert machine.encode("uncore_cha_5/config=1/")[0].cpus == (chas[5], chas[5] + 6)


def test_the_packages_cpus_may_alternate():
    description = clustered(["0,2,4", "6,8,10", "1,3,5", "7,9,11"], "0,2,4,6,8,10", mask="0,1")
    assert pmuscan.scan(description).pmus["uncore_cha_5"].cpus == (6, 7)


def test_the_kernels_release():
    hardware = pmuscan.scan({"cpus": "0", "sysctl": {"osrelease": "6.12.9-amd64"}}).hardware
    assert (hardware.kernel_release, hardware.kernel_version) == ("6.12.9-amd64", (6, 12))
    assert pmuscan.scan({"cpus": "0"}).hardware.kernel_version is None
