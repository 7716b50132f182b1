"""Typos in tables that people write: each reads as meant or gets a message, and `lint` agrees."""

import pytest
from support import ARM, PROJECT, SERVER, configs, event, run, with_table, write_files

import pmuscan
from pmuscan.testing import lint

TYPOS = PROJECT / "testdata/field/slips.json"


def terms(tmp_path, entries):
    """The terms of the entry `a`, or None; what loading says; and what lint says."""
    machine = with_table(SERVER, tmp_path, entries)
    found = [info.terms for info in machine.events("[a]", deprecated=True)]
    said = "\n".join(warning for warning in machine.warnings if "table.json" in warning)
    return next(iter(found), None), said, "\n".join(problem.message for problem in lint(tmp_path / "table.json"))


def test_the_reported_typos():
    machine = pmuscan.scan("preset:intel-server", catalogs=TYPOS)
    assert configs(machine, "l2_rqsts.miss") == {"cpu": 0x3F24}
    assert machine.encode("a.period")[0].default_period == 2000003
    refused = run("encode", "a.code", "--root", "preset:intel-server", "--catalog", TYPOS)
    assert refused.status == 1 and "(a.code): field EventCode: is missing" in refused.err
    assert "(a.edge): the unknown field Edge is ignored; did you mean EdgeDetect?" in refused.err
    assert [(found.line, found.check) for found in lint(TYPOS)] == [
        (1, "bad-field"),
        (2, "bad-field"),
        (2, "unknown-field"),
        (3, "unknown-field"),
    ]


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"Invert": "yes", "EdgeDetect": "On", "Deprecated": "no"}, "event=1,edge=1,inv=1"),
        ({"Invert": "No", "EdgeDetect": False}, "event=1"),
        ({"SampleAfterValue": "2,000,003"}, "event=1,period=2000003"),
        ({"SampleAfterValue": "20,00,003"}, "event=1,period=2000003"),
        ({"EventCode": "0"}, "event=0"),
        ({"UMask": "1", "Filter": "umask=0x1f"}, "event=1,umask=1,umask=0x1f"),
        ({"EventCode": "0xB7, 0xBB", "UMask": "0x01,0x02"}, "event=0xb7,umask=1"),
        ({"EventCode": "0", "TakenAlone": "1", "Filter": "ldlat=3"}, "event=0,ldlat=3"),
    ],
)
def test_what_reads_as_meant(tmp_path, fields, wanted):
    assert terms(tmp_path, [event("a") | fields]) == (wanted, "", "")


@pytest.mark.parametrize("key", ["umask", "U_Mask", "u mask", " UMask"])
def test_another_spelling_reads_as_meant_but_perf_would_lose_it(tmp_path, key):
    found, said, linted = terms(tmp_path, [event("a") | {key: "2"}])
    assert (found, said) == ("event=1,umask=2", "") and "it knows only UMask" in linted


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"EventName": "a"}, "field EventCode: is missing"),
        ({"EventName": "a", "UMask": "0x3f", "Counter": "0,1,2,3"}, "field EventCode: is missing"),
        ({"EventName": "a", "Unit": "iMC", "PerPkg": "1"}, "field EventCode: is missing"),
        (event("a", UMask="0x01,0x02"), "field UMask: expected one number with no comma"),
        (event("a", "1,000"), "field EventCode: expected one number with no comma"),
        (event("a", SampleAfterValue="2,5"), "field SampleAfterValue: expected one number"),
        (event("a", MSRIndex="0x3F6", MSRValue="1,024"), "field MSRValue: expected one number"),
        (event("a", ScaleUnit="6,1e-5MiB"), "field ScaleUnit: expected a positive number"),
        (event("a", ScaleUnit="1 024Bytes"), "field ScaleUnit: expected a positive number"),
        (event("a", U_Mask="zz"), "field UMask: expected a decimal"),
        (event("a", True), "field EventCode: expected a number, not true"),
    ],
)
def test_an_entry_that_would_count_the_wrong_thing_is_left_out(tmp_path, entry, cause):
    found, said, linted = terms(tmp_path, [entry, event("b", "2")])
    assert found is None and cause in said and "left out" in said and cause in linted
    assert configs(pmuscan.scan(SERVER, catalogs=tmp_path / "table.json"), "b") == {"cpu": 2}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([event("a", cmask="1")], "cmask is ignored; did you mean CounterMask?"),
        ([event("a", PMU="imc")], "PMU is ignored; did you mean Unit?"),
        ([event("a", Countr="0")], "did you mean Counter?"),
        ([event("a", Quux="0x10")], "the unknown field Quux is ignored"),
        ([event("a", Event_Code="2")], "the unknown field Event_Code is ignored"),
        ('[{"EventName": "a", "EventCode": "2", "EventCode": "1"}]', "EventCode is given twice; the last counts"),
        ([event("a"), event("b", UMask="1", Filter="umask=2")], "Filter gives umask a second value"),
        ([event("a", MetricExpr="1")], "MetricExpr is ignored, as the entry has no MetricName"),
        ([event("a"), event("inst_retired.any", "0x11")], "EventCode is ignored, as in perf this name is always"),
        ([event("a", offcore_rsp="0x10")], "did you mean MSRValue?"),
        ([event("a", Unit="")], "the field Unit is empty"),
        ([event("a", Filter=None)], "the field Filter is empty"),
        ([event("a", Counter="0 or 1")], "field Counter: expected counters such as"),
        ([event("a", RetirementLatencyMean="2,46")], "field RetirementLatencyMean: expected a number of cycles"),
        ([event("a"), event("b", ConfigCode="2")], "EventCode is ignored, as ConfigCode gives the code"),
        ([event("a"), event("b\u200b")], "has a character that such a name cannot have"),
        ([event("a"), {"ArchStdEvent": "L1D_CACHE", "EventCode": "9"}], "EventCode is ignored, as ArchStdEvent"),
        ([event("a", "2", Unit="CPU"), event("A", Unit="cpu")], "defined"),
        ([event("a"), *({"MetricName": "m", "MetricExpr": expr} for expr in "12")], "defined"),
        ([event("a"), {"MetricName": "m", "MetricExpr": "a", "MetricConstraint": "NO_GROUP"}], "not 'NO_GROUP'"),
        ([event("a"), {"MetricName": "m", "MetricExpr": "a", "MetricTreshold": "m > 1"}], "MetricThreshold?"),
        ([event("a"), {"Unit": "core", "CountersNumFixed": "3"}], "CountersNumGeneric: is missing"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_doubtful_entry_is_kept_with_a_warning(tmp_path, entries, cause):
    found, said, linted = terms(tmp_path, entries)
    assert found == "event=1" and cause in said and cause in linted


def test_a_note_in_a_field_of_ones_own_is_left_to_lint(tmp_path):
    found, said, linted = terms(tmp_path, [event("a", Why="for the tests", BriefDescripton="Words")])
    assert (found, said) == ("event=1", "") and "Why" in linted and "BriefDescripton" in linted


@pytest.mark.parametrize(
    ("entry", "config"),
    [
        ({"EventName": "TOPDOWN.SLOTS", "UMask": "0x4"}, 0x400),
        ({"EventName": "NEW.FIXED", "UMask": "0x8", "Counter": "Fixed counter 7"}, 0x800),
        ({"EventName": "UNC_M_CLOCKTICKS", "Unit": "iMC", "PerPkg": "1"}, 0),
        ({"EventName": "UNC_M_NEW.ONE", "UMask": "0x2", "Unit": "iMC", "PerPkg": "1"}, 0x200),
        ({"EventName": "BY_FILTER", "Filter": "event=0x3c"}, 0x3C),
        ({"EventName": "TOPDOWN.SLOTS", "BriefDescription": "a note"}, None),
        ({"EventName": "UNC_M_CAS_COUNT.RD", "UMask": "0xcf", "Unit": "iMC", "PerPkg": "1"}, None),
    ],
)
def test_linux_leaves_out_a_code_of_zero(tmp_path, entry, config):
    machine = with_table(SERVER, tmp_path, [entry])
    if config is None:
        with pytest.raises(pmuscan.SpecError):
            machine.encode(entry["EventName"])
    else:
        assert machine.encode(entry["EventName"])[0].attr.config == config


def test_an_entry_among_the_rows_of_a_listing_is_not_lost(tmp_path):
    row = {"EventName": "b", "Topic": "t", "encoding": "cpu/event=7/"}
    machine = with_table(SERVER, tmp_path, [row, event("a"), {"EventName": "c", "Encoding": "cpu/event=8/"}])
    assert (configs(machine, "a"), configs(machine, "b")) == ({"cpu": 1}, {"cpu": 7})
    assert any("c is left out" in warning for warning in machine.warnings)


@pytest.mark.parametrize(
    ("root", "folder", "mapfile", "cause"),
    [
        (SERVER, "x86", "GenuineIntel-6-143,v1,t,core", "no CPU has the id 'GenuineIntel-6-143'"),
        (SERVER, "own", "GenuineIntel-06-8F,v1,t,core", "no CPU has the id"),
        (SERVER, "own", "sapphirerapids,v1,t,core", "no CPU has the id"),
        (ARM, "arm64", "0xd05,v1,t,core", "a whole MIDR"),
        (SERVER, "own", "Family-model,Version,Filename,EventType", "has no rows"),
    ],
)
def test_a_mapfile_for_a_cpu_that_does_not_exist(tmp_path, root, folder, mapfile, cause):
    tree = write_files(tmp_path / "arch", {f"{folder}/mapfile.csv": mapfile, f"{folder}/t/a.json": [event("a")]})
    assert cause in run("list", "--root", root, "--catalog", tree).err
    assert any(cause in problem.message for problem in lint(tree))


def test_a_lone_file_takes_standard_events_from_the_builtin_tables(tmp_path):
    entries = [{"ArchStdEvent": "L1D_CACHE_REFILL_RD", "BriefDescription": "Own"}, {"ArchStdEvent": "fw_illegal_insn"}]
    machine = with_table("preset:arm-server", tmp_path, entries)
    assert [(info.terms, info.description) for info in machine.events("l1d_cache_refill_rd")] == [("event=0x42", "Own")]
    assert [info.terms for info in machine.events("fw_*")] == ["config=0x8000000000000004"]
    assert lint(tmp_path / "table.json") == []


def test_a_folders_own_standard_events_come_first_and_lint_holds_a_tree_to_them(tmp_path):
    files = {"mapfile.csv": "GenuineIntel-6-8F,v1,t,core", "std.json": [event("L1D_CACHE", "0x99")]}
    files["t/a.json"] = [{"ArchStdEvent": "L1D_CACHE"}, {"ArchStdEvent": "L2D_CACHE"}]
    tree = write_files(tmp_path / "tree", files)
    assert configs(pmuscan.scan(SERVER, catalogs=tree), "l1d_cache") == {"cpu": 0x99}
    assert [problem.check for problem in lint(tree)] == ["dangling-standard"]
