import pytest
from support import ARM, HYBRID, SERVER, VM, event, run, with_table, write_files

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


def test_explain_tells_the_row_the_verdicts_the_override_and_the_bits():
    result = run("explain", "HNF_cache_miss", "--root", ARM, "--json")
    document = result.json
    assert (result.status, document["found"]) == (0, True)
    assert "0x00000000410fd050,v1,arm/cortex-a55" in document["cpus"][0]["tables"][0]
    sysfs, table, others = document["candidates"]
    assert (sysfs["source"], sysfs["overridden_by"]) == ("sysfs", table["source"])
    assert (table["pmus"], table["identifier"], table["overridden_by"]) == (["arm_cmn_0", "arm_cmn_1"], "43405", None)
    assert [(token["dialect"], token["matched"]) for token in table["tokens"]] == [("regex", True)]
    assert not others["unit_matched"] and "software" in others["pmus"]
    (outcome,) = document["outcomes"]
    assert outcome["event"]["config"] == "0x10005"
    assert {field["term"]: field["value"] for field in outcome["fields"]} == {"type": "0x5", "eventid": "0x1"}
    assert "arm_cmn_{0..1} (identifier 43405)" in run("explain", "hnf_cache_miss", "--root", ARM).out


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"Unit": "arm_cmn", "Compat": "^(434|436)"}, "matches only a prefix of the identifier"),
        ({"Unit": "arm_cmn", "Compat": "436*;43a01"}, "the glob '436*' does not match"),
        ({"Unit": "arm_dsu", "Compat": "v1"}, "the PMU no identifier"),
        ({"Unit": "arm_ccn"}, "the Unit arm_ccn, and this machine has no such PMU"),
        ({"Unit": "arm_dsu", "UMask": "1"}, "needs the term 'umask'"),
    ],
)
def test_explain_says_why_an_entry_misses(tmp_path, fields, reason):
    explanation = with_table(ARM, tmp_path, [event("mine", **fields)]).explain("mine")
    assert not explanation.found and reason in explanation.reason


def test_explain_an_absent_name():
    machine = pmuscan.scan(SERVER)
    assert ("amdzen4", "AuthenticAMD-25-[[:xdigit:]]+") in machine.explain("ex_ret_instr").elsewhere
    assert "l2_rqsts.miss" in machine.explain("l2_rqst.miss").near
    result = run("explain", "cycles", "--root", VM)
    assert result.status == 1 and "no core PMU" in result.out


def test_explain_a_spec_a_parameterised_event_and_a_metric(tmp_path):
    assert pmuscan.scan(SERVER).explain("cpu/mem-loads,ldlat=9/u").outcomes[0].terms == "event=0xcd,umask=0x1,ldlat=3"
    assert pmuscan.scan(ARM).explain("watchpoint_up").found
    assert pmuscan.scan(ARM).explain("arm_cmn_0/watchpoint_up,wp_grp=?/").found
    table = write_files(tmp_path, {"m.json": [{"MetricName": "ratio", "MetricExpr": "nope / cycles"}]}) / "m.json"
    result = run("explain", "ratio", "--root", SERVER, "--catalog", table)
    assert result.status == 1 and "lacks nope" in result.out
