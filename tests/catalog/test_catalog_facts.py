import pytest
from support import ARM, HYBRID, PROJECT, SERVER, event, with_table, write_files

import pmuscan
from pmuscan.catalog.facts import Facts, Latency
from pmuscan.catalog.knowncpus import known_cpus
from pmuscan.catalog.locations import builtin_catalog, open_catalog
from pmuscan.resolve.tablefacts import TableLimits, code_of, counter_count, facts_of

LATENCY = {"RetirementLatencyMin": 0, "RetirementLatencyMean": 2.46, "RetirementLatencyMax": 65535}
PERFMON = {"Offcore": "0", "TakenAlone": "0", "MSRIndex": "0x00"}


def facts(machine, name, pmu="cpu"):
    return facts_of(machine.index, machine.pmus[pmu], name)


@pytest.mark.parametrize(
    ("entry", "wanted"),
    [
        (event("a"), Facts()),
        (event("a", Counter="0,2,3", PEBS="2"), Facts(counters=(0, 2, 3), pebs=2)),
        (event("a", Counter=[0, 1], TakenAlone="yes"), Facts(counters=(0, 1), taken_alone=True)),
        (event("a", Counter="Fixed counter 3"), Facts(fixed=3)),
        (event("a", Counter="37"), Facts(fixed=5)),
        (event("inst_retired.any", Counter="Fixed counter 1"), Facts(fixed=0)),
        (event("a", "0x2A,0x2B", MSRIndex="0x1a6,0x1a7", MSRValue="1"), Facts(registers=(0x1A6, 0x1A7))),
        (event("a", **LATENCY), Facts(latency=Latency(0, 2.46, 65535))),
        (event("a", "0x00", Counter="0", Precise="1", **PERFMON), Facts(counters=(0,), pebs=1)),
        (event("a", Counter="0,1", CounterHTOff="0,1,4", **PERFMON), Facts((0, 1), (0, 1, 4))),
    ],
)
def test_facts_are_kept_whether_compiled_or_cached(tmp_path, entry, wanted):
    for _ in ("compiled", "cached"):
        assert with_table(SERVER, tmp_path, [entry]).encode(entry["EventName"])[0].entry.facts == wanted


def test_the_builtin_tables_have_the_counter_facts():
    server = pmuscan.scan(SERVER)
    assert facts(server, "mem_load_retired.l3_miss").counters == (0, 1, 2, 3)
    assert facts(server, "topdown.slots").fixed == 3
    assert facts(server, "ocr.demand_data_rd.any_response").sentences() == [
        "runs on counters 0-3",
        "needs the extra register 0x1a6 or 0x1a7",
    ]
    counts = [counter_count(server.index, server.pmus[name]) for name in ("cpu", "uncore_cha_0", "software")]
    assert counts == [(8, 4), (4, 0), None]
    granite = pmuscan.scan(SERVER, cpuid="GenuineIntel-6-AD-1")
    assert facts(granite, "mem_inst_retired.lock_loads").latency == (15, 63.76, 5156)


def test_each_core_type_has_its_own_facts():
    hybrid, arm = pmuscan.scan(HYBRID), pmuscan.scan(ARM)
    assert [len(facts(hybrid, "br_inst_retired.all_branches", pmu).counters) for pmu in ("cpu_core", "cpu_atom")] == [
        10,
        8,
    ]
    assert TableLimits(arm.index, arm.core_pmus[0])._entries == []


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"EventCode": "0xd1", "UMask": "32"}, Facts(counters=(0, 1, 2, 3))),
        ({"EventCode": "0xd1", "UMask": "32", "Counter": "Fixed counter 1", "PEBS": "1"}, Facts(fixed=1, pebs=1)),
        ({"EventCode": "0x3c"}, Facts()),
    ],
)
def test_an_entry_with_the_same_code_keeps_the_facts_that_it_does_not_give(tmp_path, fields, wanted):
    table = write_files(tmp_path, {"t.json": [event("MEM_LOAD_RETIRED.L3_MISS") | fields]}) / "t.json"
    assert facts(pmuscan.scan(SERVER, catalogs=table), "mem_load_retired.l3_miss") == wanted


def test_a_later_catalogs_counter_json_wins(tmp_path):
    rows = [{"Unit": "core", "CountersNumFixed": "3", "CountersNumGeneric": 6}]
    for _ in ("compiled", "cached"):
        machine = pmuscan.scan(SERVER, catalogs=write_files(tmp_path / "t", {"counter.json": rows}))
        assert [counter_count(machine.index, machine.pmus[name]) for name in ("cpu", "uncore_cha_0")] == [
            (6, 3),
            (4, 0),
        ]


def test_a_catalog_that_the_first_release_stored_gives_its_facts(monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(PROJECT / "testdata/formats/store-1-facts"))
    machine = pmuscan.scan(SERVER)
    assert facts(machine, "mine") == Facts((2, 3), pebs=1, taken_alone=True, latency=Latency(1, 2.5, 9))
    assert counter_count(machine.index, machine.pmus["cpu"]) == (6, 3)
    (metric,) = machine.metrics("my_share")
    assert (metric.threshold, metric.constraint) == ("my_share > 0.1", "NO_GROUP_EVENTS_NMI")
    # The release took this entry as event 0.
    assert machine.events("no_code*") == [] and any("(no_code)" in warning for warning in machine.warnings)


def test_every_known_cpu_has_an_id_that_selects_its_table():
    catalog = builtin_catalog()
    cpus = known_cpus([catalog])
    assert {cpu.tables[0] for cpu in cpus} == {choice.table for choice in catalog.every_table() if choice.cpus}
    for cpu in cpus:
        assert [choice.table for choice in catalog.for_cpu(cpu.family, cpu.cpuid, pytest.fail)] == list(cpu.tables)


def test_a_known_cpus_id_avoids_the_rows_before_it(tmp_path):
    rows = {"V-6-1[0-9A-E]": "first", "V-6-1[[:xdigit:]]": "second", "V-6-11": "shadowed", "V-6-(": "invalid"}
    files = {f"{name}/a.json": [event("a")] for name in rows.values()}
    files["mapfile.csv"] = "".join(f"{pattern},v1,{name},core\n" for pattern, name in rows.items())
    cpus = known_cpus([open_catalog(str(write_files(tmp_path / "t", files)))])
    assert [(cpu.name, cpu.cpuid.upper()) for cpu in cpus] == [("first", "V-6-10-0"), ("second", "V-6-1F-0")]


def test_a_filter_that_widens_the_umask_gives_the_code():
    assert code_of("event=0x35,umask=0x1,umask=0x21") == (0x35, 0x21)
