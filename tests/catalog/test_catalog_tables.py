import json
import runpy

import pytest
from support import ARM, HYBRID, PROJECT, SERVER, configs, copy_tree, event, run, with_table, write_files

import pmuscan
from pmuscan.catalog.compat import judge_compat
from pmuscan.catalog.entry import judge_unit
from pmuscan.catalog.fields import terms_of
from pmuscan.catalog.locations import builtin_catalog
from pmuscan.catalog.tableset import cpuid_matches

KERNEL = {
    "x86/mapfile.csv": "Family-model,Version,Filename,EventType\nGenuineIntel-6-8F,v1,spr,core\n",
    "x86/spr/floating-point.json": [event("FP.OWN", "0x71", BriefDescription="Own words.")],
    "x86/spr/metricgroups.json": {"Group": "no table"},
    "arm64/mapfile.csv": "# comment\n0x00000000410fd050,v1,arm/small,core\n0x00000000410fd440,v1,arm/big,core\n",
    "arm64/common.json": [event("STD_ONE", "0x42", BriefDescription="Standard.")],
    "arm64/arm/small/cache.json": [{"ArchStdEvent": "std_one"}],
    "arm64/arm/big/cache.json": [event("big_only", "0x43")],
    "arm64/arm/mesh/sys/mesh.json": [
        {"EventName": "mesh_hit", "EventidCode": "2", "NodeType": "5", "Unit": "arm_cmn", "Compat": "434.*"},
        {"EventName": "no_compat", "EventidCode": "3", "Unit": "arm_cmn"},
    ],
}


@pytest.mark.parametrize(
    ("fields", "terms"),
    [
        ({"EventCode": "0xB7, 0xBB", "UMask": "0x01"}, "event=0xb7,umask=1"),
        ({"EventCode": 60, "ExtSel": "1", "Invert": "0"}, "event=0x13c"),
        (
            {"UMask": "0x2", "CounterMask": "10", "EdgeDetect": True, "AnyThread": "1"},
            "event=0,any=1,cmask=0xa,edge=1,umask=2",
        ),
        ({"ConfigCode": "0x2c", "EventCode": "1"}, "config=0x2c"),
        ({"EventidCode": "1", "NodeType": "5"}, "eventid=1,type=5"),
        ({"MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"}, "event=0,offcore_rsp=0x10001"),
        ({"MSRIndex": "0x3F6"}, "event=0,ldlat=0"),
        ({"MSRIndex": "0x3F7", "MSRValue": "0x11"}, "event=0,frontend=0x11"),
        ({"Filter": "filter_opc=0x180, filter_nc=1"}, "event=0,filter_opc=0x180,filter_nc=1"),
        ({"UMask": "0x01", "UMaskExt": "0xC817FE"}, "event=0,umask=0xc817fe01"),
        ({"UMask": "4", "UMaskExt": "0x70010", "PortMask": "1", "FCMask": "7"}, "event=0,ch_mask=1,fc_mask=7,umask=4"),
        ({"RdWrMask": "1", "EnAllCores": "1", "SliceId": "3"}, "event=0,rdwrmask=1,enallcores=1,sliceid=3"),
    ],
)
def test_encoding_fields(fields, terms):
    assert terms_of(fields) == terms


@pytest.mark.parametrize(
    ("unit", "pmu", "wanted"),
    [
        ("iMC", "uncore_imc_10", True),
        ("IIO", "uncore_iio_free_running_0", False),
        ("CBO", "uncore_cbox_3", True),
        ("cbox_1", "uncore_cbox_1", True),
        ("cbox_1", "uncore_cbox_10", False),
        ("UPI LL", "uncore_upi_0", True),
        ("L3PMC", "amd_l3", True),
        ("amd", "amd_df", False),
        ("amd_l", "amd_l3", False),
        ("hisi_sccl,ddrc", "hisi_sccl1_ddrc0", True),
        ("hisi_sccl,ddrc", "hisi_sccl1_hha0", False),
        ("imx8_ddr", "imx8_ddr0", True),
        ("dwc_rootport", "dwc_rootport_a0", True),
        ("ali_drw", "ali_drw_40021080", True),
        ("uncore_imc", "uncore_imc_0", True),
        ("cpu_lowpower", "cpu_lowpower", True),
        ("", "uncore_imc_0", False),
    ],
)
def test_units(unit, pmu, wanted):
    assert judge_unit(unit, pmu, None, core=pmu.startswith("cpu")).matched == wanted


@pytest.mark.parametrize(
    ("compat", "identifier", "auto", "glob", "regex"),
    [
        ("(434|436).*", "43602", True, False, True),
        ("434*;436*", "43602", True, True, False),
        ("436*", "43", False, False, True),
        ("43C*", "43c01", True, True, False),
        ("43C.*", "43c01", False, False, False),
        ("^(434|436)", "43602", False, False, False),
        ("i.MX8MM", "iXMX8MM", True, False, True),
        ("i.mx8mm", "i.MX8MM", True, True, False),
        ("43[46]01", "43601", True, True, True),
        ("43[!4]01", "43601", True, True, False),
        ("a[;]b", "a;b", True, True, True),
        ("(a;b)", "a;b", True, False, True),
        (" v7 ; v8;", "v8", True, True, False),
        ("[[:xdigit:]]{5}", "43a01", True, False, True),
        (r"4\d", "4d", True, True, True),
        ("(bad;v8", "v8", False, False, False),
    ],
)
def test_compat(compat, identifier, auto, glob, regex):
    found = [any(t.matched for t in judge_compat(compat, identifier, syntax)) for syntax in ("auto", "glob", "regex")]
    assert found == [auto, glob, regex]


@pytest.mark.parametrize(
    ("compat", "cause"),
    [
        ("(434", "never closed"),
        ("(?i)4", "nothing to repeat"),
        ("(a{999}){999}", "limit"),
        ("(a|aa)+(a|aa)+b.", "time limit"),
    ],
)
def test_an_unusable_compat_warns_once_and_matches_nothing(tmp_path, compat, cause):
    identifiers = {f"arm_cmn_{n}/identifier": "a" * 60 + "b" for n in (0, 1)}
    entries = [
        {"EventName": n, "EventidCode": "1", "Unit": "arm_cmn", "Compat": c} for n, c in (("x", compat), ("y", "a*"))
    ]
    machine = with_table(copy_tree(ARM, tmp_path / "m", identifiers), tmp_path, entries)
    assert [info.name for info in machine.events("[xy]")] == ["y"]
    (warning,) = [warning for warning in machine.warnings if "Compat '" in warning]
    assert "table.json" in warning and cause in warning


def test_siblings_are_judged_by_their_own_identifiers(tmp_path):
    root = copy_tree(ARM, tmp_path / "m", {"arm_cmn_1/identifier": "99901"})
    assert list(configs(pmuscan.scan(root), "hnf_slc_sf_cache_access")) == ["arm_cmn_0"]


@pytest.mark.parametrize(
    ("pattern", "cpuid", "family", "wanted"),
    [
        ("GenuineIntel-6-8F", "GenuineIntel-6-8F-8", "x86", True),
        ("GenuineIntel-6-8", "GenuineIntel-6-8F-8", "x86", False),
        ("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55-7", "x86", False),
        ("GenuineIntel-6-55-[01234]", "GenuineIntel-6-55", "x86", False),
        ("GenuineIntel-6-(97|9A)", "genuineintel-6-9a-3", "x86", True),
        ("A-1-2|B-1-2", "B-1-2-0", "x86", True),
        ("AuthenticAMD-25-[[:xdigit:]]+", "AuthenticAMD-25-11-1", "x86", True),
        ("0x00000000410fd0c0", "0x413fd0c1", "arm64", True),
        ("0x00000000411fd0c2", "0x411fd0c1", "arm64", False),
        ("0x00000000411fd0c2", "0x412fd0c0", "arm64", True),
        ("0x00000000410fd0c0", "0x410fd0d0", "arm64", False),
        ("^IBM.393[12].*$", "IBM,3931,704,A01,3.7,002f", "s390", True),
    ],
)
def test_mapfile_rows(pattern, cpuid, family, wanted):
    assert cpuid_matches(pattern, cpuid, family) == wanted


@pytest.mark.parametrize("given", ["", "tools/perf", "tools/perf/pmu-events", "tools/perf/pmu-events/arch/arm64"])
def test_a_kernel_tree_from_any_level(tmp_path, given):
    write_files(tmp_path / "linux/tools/perf/pmu-events/arch", KERNEL)
    write_files(tmp_path / "linux", {"arch/arm64/Kconfig": "", "Documentation/x.yaml": "not: a table"})
    machine = pmuscan.scan(ARM, catalogs=[tmp_path / "linux" / given], builtin=False)
    tabled = {info.name: (info.pmus, info.terms, info.topic) for info in machine.events() if info.source == "table"}
    assert tabled == {
        "std_one": (("armv8_cortex_a55",), "event=0x42", "cache"),
        "big_only": (("armv8_cortex_x1",), "event=0x43", "cache"),
        "mesh_hit": (("arm_cmn_0", "arm_cmn_1"), "eventid=2,type=5", "mesh"),
    }


def test_one_file_of_a_tree_finds_its_standard_events(tmp_path):
    file = write_files(tmp_path / "arch", KERNEL) / "arm64/arm/small/cache.json"
    assert configs(pmuscan.scan("preset:arm-server", catalogs=file), "std_one") == {"armv8_pmuv3_0": 0x42}


def test_later_catalogs_win_event_by_event(tmp_path, monkeypatch):
    first = [event("l2_rqsts.miss", "0x1"), event("instructions", "0x2"), event("mine", "0x3")]
    write_files(tmp_path, {"a.json": first, "b.json": [event("mine", "0x4")]})
    monkeypatch.setenv("PMUSCAN_CATALOG", str(tmp_path / "a.json"))
    machine = pmuscan.scan(SERVER, catalogs=[tmp_path / "b.json"])
    names = ("l2_rqsts.miss", "instructions", "mine", "mem_load_retired.l3_miss")
    assert [configs(machine, name)["cpu"] for name in names] == [1, 2, 4, 0x20D1]
    assert run("encode", "mem_load_retired.l3_miss", "--root", SERVER, "--no-builtin").status == 1


def test_an_entry_over_a_sysfs_event_keeps_its_scale(tmp_path):
    found = with_table(SERVER, tmp_path, [event("cas_count_read", "0x7", Unit="iMC")]).encode("cas_count_read")[0]
    assert (found.attr.config, found.unit) == (7, "MiB")


CLEAN = json.dumps([event("MINE", "0x3c", UMask="0x1", BriefDescription="Größe")], indent=1, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.json", CLEAN),
        ("t.json", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("T.JSON", CLEAN.encode("utf-16")),
        ("t.json", CLEAN.replace("EventCode", "eventcode").replace("UMask", "UMASK")),
        ("t.yaml", "- EventName: MINE\n  EventCode: 0x3c\n  umask: 01\n  BriefDescription: Größe\n"),
    ],
    ids=["clean", "bom-crlf", "utf-16", "case", "yaml"],
)
def test_files_as_people_save_them(tmp_path, name, content):
    folder = write_files(tmp_path / "tables", {name: content})
    machine = pmuscan.scan(SERVER, catalogs=folder, builtin=False)
    assert [(info.terms, info.description) for info in machine.events("mine*")] == [("event=0x3c,umask=1", "Größe")]
    assert machine.warnings == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([event("ok"), event("bad", "0xZZ")], "entry 2 (bad): field EventCode: expected a decimal or 0x number"),
        ([event("bad", UMask=1.5)], "entry 1 (bad): field UMask: expected a number"),
        ([event("bad", UMask="-1")], "field UMask"),
        ([event("bad", MSRIndex="0x999", MSRValue="1")], "field MSRIndex: no term is known for register 0x999"),
        ([event("bad", MSRValue="1")], "comes without an MSRIndex"),
        ([event("bad", Filter="a b")], "field Filter"),
        ([event("bad", Compat=4.3e4)], "field Compat: expected text in quotes"),
        ([event("bad", eventcode="2")], "repeats EventCode"),
        ([event("ok"), {"EventCode": "1"}], "entry 2: field EventName: is missing"),
        ([event("ok"), 7], "entry 2: expected an object"),
        ([{"ArchStdEvent": "NOPE"}], "entry 1 (NOPE): field ArchStdEvent"),
        ({"core": {"events": []}}, "not an event table: expected perf's list"),
        ('[\n{"EventName": "a"},\n]', "t.json:2: not valid JSON: a trailing comma"),
        ('[{"EventName": ', "the file ends"),
        ("", "the file is empty"),
        ("```json\n[]\n```", "t.json:1: a ``` line of Markdown"),
        (b'["\xe9"]', "not UTF-8 text"),
        ("[" * 200_000, "nested deeper"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_table_names_file_entry_and_field(tmp_path, content, cause):
    result = run("list", "--root", SERVER, "--catalog", write_files(tmp_path, {"t.json": content}) / "t.json")
    assert result.status == 2 and f"{tmp_path}/t.json" in result.err and cause in result.err


@pytest.mark.parametrize(
    ("root", "entries", "warning"),
    [
        (SERVER, [event("a", UMaks="1")], "the unknown field UMaks is ignored; did you mean UMask?"),
        (SERVER, [event("a", "1"), event("A", "2")], "a is defined twice"),
        (HYBRID, [event("a")], "apply to every core type"),
    ],
)
def test_what_could_count_the_wrong_thing_warns(tmp_path, root, entries, warning):
    for _ in ("compiled", "cached"):
        machine = with_table(root, tmp_path, entries)
        machine.encode("a")
        assert [warning in found for found in machine.warnings] == [True]


def test_the_builtin_tables_all_load_and_hold_only_facts():
    tables = [choice.table.contents for choice in builtin_catalog().every_table()]
    entries = [entry for table in tables for named in table.events.values() for entry in named.values()]
    assert len(entries) > 50_000
    assert not any(entry.description or entry.long_description for entry in entries)
    assert not any(table.metrics for table in tables)


def test_generated_tables_keep_facts_and_drop_words(tmp_path):
    generate = runpy.run_path(str(PROJECT / "tools/generate_events.py"))["generate"]
    texts = generate(str(write_files(tmp_path, KERNEL)), "9.9")
    assert texts["x86/spr.tsv"].splitlines()[2:] == ["[topic=floating point\tunit=\tcompat=]", "fp.own\tevent=0x71"]
    assert texts["arm64/sys.tsv"].splitlines()[2:] == [
        "[topic=mesh\tunit=arm_cmn\tcompat=434.*]",
        "mesh_hit\teventid=2,type=5\tq",
    ]
    assert (PROJECT / "events/x86/lunarlake.tsv").read_text().splitlines()[0] == texts["x86/spr.tsv"].splitlines()[0]
