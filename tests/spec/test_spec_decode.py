import pytest
from support import ARM, HYBRID, SERVER, VM, run

import pmuscan


@pytest.mark.parametrize(
    ("root", "spec", "wanted"),
    [
        (SERVER, "r20d1:u", [("cpu", "mem_load_retired.l3_miss", "")]),
        (SERVER, "cpu/config=0x12a,config1=0x10001/", [("cpu", "ocr.demand_data_rd.any_response", "")]),
        (SERVER, "cpu/config=0x1cd,config1=0x80/", [("cpu", "mem_trans_retired.load_latency_gt_128", "")]),
        (SERVER, "r10020d1", [("cpu", "mem_load_retired.l3_miss", "cmask=1")]),
        (SERVER, "r77ee", []),
        (SERVER, "mem:0x10/8:w", [("breakpoint", "mem:0x10/8:w", "")]),
        (HYBRID, "cpu_atom/LLC-loads/", [("cpu_atom", "llc-loads", "")]),
        (
            HYBRID,
            "r20d1",
            [("cpu_core", "mem_load_retired.l3_miss", ""), ("cpu_atom", "mem_load_uops_retired.wcb_hit", "")],
        ),
        (ARM, "arm_cmn_0/config=0x4080010005/", [("arm_cmn_0", "hnf_cache_miss", "bynodeid=1,nodeid=0x40")]),
        (VM, "2:316", [("tracepoint", "sched:sched_switch", "")]),
        (VM, "1:9", [("software", "dummy", "")]),
        (VM, "1:99", []),
    ],
)
def test_decode(root, spec, wanted):
    result = run("decode", spec, "--root", root, "--json")
    assert [(match["pmu"], match["name"], match["extra_terms"]) for match in result.json[0]["matches"]] == wanted
    assert result.status == (not wanted)


def test_the_nearest_event_keeps_its_own_field_where_fields_overlap():
    found = pmuscan.scan(SERVER).decode("cpu/config=0x1cd,config1=0x1e/")
    assert {match.extra_terms for match in found.matches} == {"ldlat=0x1e"}
    assert found.readings[0].terms == "event=0xcd,umask=1,ldlat=0x1e"


def test_bits_outside_every_field_are_flagged():
    result = run("decode", "r800000000020d1", "--root", SERVER, "--json")
    assert result.json[0]["readings"][0]["unknown_bits"] == {"config": "0x80000000000000"}
    assert result.json[0]["matches"][0]["extra_terms"] != ""
    assert "outside every field of cpu" in result.err


def test_an_attr_in_any_form():
    machine = pmuscan.scan(HYBRID)
    attr = machine.encode("cpu_atom/ref-cycles/u")[0].attr
    assert machine.decode(attr) == machine.decode(bytes(attr)) == machine.decode(bytes(attr).hex())
    for bad in (b"short", pmuscan.Attr(999)):
        with pytest.raises(pmuscan.SpecError):
            machine.decode(bad)


@pytest.mark.parametrize("root", [HYBRID, SERVER, ARM])
def test_every_event_decodes_back_to_its_own_name(root):
    machine = pmuscan.scan(root)
    infos = [info for info in machine.events(deprecated=True) if info.name]
    assert len(infos) > 300
    for info in infos:
        pmu, values = info.pmus[-1], "".join(f",{name}=1" for name in info.parameters)
        attr = machine.encode(f"{pmu}/{info.name}{values}/")[-1].attr
        assert (pmu, info.name) in [match[:2] for match in machine.decode(attr).matches]
