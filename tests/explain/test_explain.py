import pytest
from support import ARM, SERVER, VM, event, run, with_table, write_files

import pmuscan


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
