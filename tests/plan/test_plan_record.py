"""`plan --record`, `list --precise`, and the plain plan of an event that only samples."""

import re
import shlex

import pytest
from support import ARM, HYBRID, PROJECT, SERVER, TREES, VM, event, run, write_files

import pmuscan
from pmuscan.plan.record import plan_recording

GUEST = TREES / "sapphirerapids-guest"
SPE = "load_filter=1,ts_enable=1,jitter=1,period"


def recording(root, goal, *counted, **options):
    return plan_recording(pmuscan.scan(root, **options).metric_index, goal, counted)


def line(root, goal, *counted, **options):
    return " ".join(recording(root, goal, *counted, **options).perf_args)


def like(root, pmus, **more):
    return {"extends": str(root), "pmus": pmus, **more}


@pytest.mark.parametrize(
    ("root", "goal", "wanted"),
    [
        (SERVER, "cycles", "-e cycles:ppp"),
        ("cpu:sandybridge", " Cycles", "-e cycles:pp"),
        ("cpu:skylakex", "mem-stores,r3f24", "-e cpu/mem-stores/ppp -e cpu/event=0x24,umask=0x3f/"),
        (GUEST, "cycles", "-e cycles"),
        (HYBRID, "cycles", "-e cpu_atom/cycles/ppp -e cpu_core/cycles/ppp"),
        ("cpu:amdzen4", "cycles", "-e cycles:pp"),
        (SERVER, "loads", "-e {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/pp} -d -W"),
        (HYBRID, "loads", "-e cpu_atom/mem-loads,ldlat=30/pp -e cpu_core/mem-loads,ldlat=30/pp -d -W"),
        ("cpu:amdzen4", "loads", "-e ibs_op// -d -W"),
        (SERVER, "branches", "-e cycles/branch_type=any/"),
        (SERVER, "l1d.replacement:u", "-e cpu/event=0x51,umask=1,period=100003,name=l1d.replacement/uppp"),
        (SERVER, "mem_load_retired.l3_miss/freq=99,name=m/p", "-e cpu/event=0xd1,umask=0x20,freq=99,name=m/p"),
        (SERVER, "MEM_LOAD_RETIRED:L3_MISS:c=1", "-e cpu/event=0xd1,umask=0x20,cmask=1,period=50021/ppp"),
        (SERVER, "cpu/event=0x3c,name=instructions/", "-e cpu/event=0x3c,name=instructions/ppp"),
        (SERVER, "cycles/period=100/", "-e cpu-cycles/period=100/pp"),  # ppp needs 128
        (SERVER, "page-faults,{cycles,instructions}:S", "-e page-faults -e {cycles,instructions}:S"),
        (SERVER, "ipc", "-e cpu/instructions/pp -e cycles:pp"),
        (SERVER, "std.backend_bound", "-e cpu/event=0xa4,umask=2,period=10000003,name=topdown.backend_bound_slots/ppp"),
    ],
)
def test_the_line(root, goal, wanted):
    assert line(root, goal) == wanted


@pytest.mark.parametrize(("kernel", "ending"), [("6.1.0", "-W -a"), ("6.2.0", "-d -W")])
def test_ibs_follows_a_command_from_linux_6_2(kernel, ending):
    assert line(like("preset:amd-server", {}, sysctl={"osrelease": kernel}), "loads").endswith(ending)


@pytest.mark.parametrize(("shortest", "period"), [(1024, 65536), (131072, 131072)])
def test_spe_is_on_the_cpus_that_have_it_and_keeps_to_its_shortest_period(shortest, period):
    found = recording(like(ARM, {"arm_spe_1": {"caps": {"min_interval": shortest}}}), "loads")
    assert f"arm_spe_1/{SPE}={period}/" in found.perf_args and found.read_command == "perf mem report"
    assert found.warnings == ("the CPUs 0-1 have no SPE, so nothing is recorded there",)


def test_brbe_on_one_core_type():
    name = pmuscan.scan(ARM).core_pmus[-1].name
    found = recording(like(ARM, {name: {"caps": {"branches": 32}}}), "branches")
    assert found.perf_args == ("-e", f"{name}/cycles,branch_type=any/") and "no branch records" in found.warnings[0]


def test_counts_between_branches():
    found = recording(HYBRID, "branches", "cpu_core/instructions/u")
    member = "cpu_core/instructions,branch_type=counter,period=0/u"
    assert found.perf_args[1::2] == (
        "cpu_atom/cycles,branch_type=any/",
        f"{{cpu_core/cycles,branch_type=any/,{member}}}",
    )
    assert found.read_command.startswith("pmuscan meta branches")
    assert line(HYBRID, "branches").count("branch_type=counter") == 4
    assert line(like(HYBRID, {"cpu_core": {"caps": {"branch_counter_nr": 1}}}), "branches").count("=counter") == 3
    assert line(HYBRID, "branches", "r1c4,r2c4,r8c4", "r10c4").count("=counter") == 4


@pytest.mark.parametrize(
    ("root", "args", "status", "cause"),
    [
        (VM, ["cycles"], 1, "--record cpu-clock"),
        (GUEST, ["branches"], 1, "(LBR or BRBE); a virtual machine"),
        (GUEST, ["loads"], 1, "no mem-loads, IBS or SPE"),
        (GUEST, ["cycles:pp"], 1, "max_precise=0"),
        (SERVER, ["branches", "-e", "instructions"], 1, "branch_counter_nr"),
        (HYBRID, ["branches", "-e", "r1c4,r2c4,r8c4,r10c4,r20c4"], 1, "at most 4 events between branches, not 5"),
        (HYBRID, ["branches", "-e", "page-faults"], 1, "can count page-faults between"),
        (SERVER, ["unc_m_cas_count.rd"], 1, "counts, but cannot sample"),
        (SERVER, ["topdown-retiring"], 1, "counts, but cannot sample"),
        (SERVER, ["std.memory_bandwidth_read"], 1, "none of its events can be sampled"),
        (SERVER, ["std_topdown"], 1, "a group of metrics"),
        (SERVER, ["cycels"], 1, "did you mean cycles"),
        (SERVER, ["cycles", "-e", "instructions"], 2, "the goal is `branches`"),
        (SERVER, ["cycles", "-M", "std.ipc"], 2, "a metric is its GOAL"),
    ],
)
def test_a_refusal_says_why(root, args, status, cause):
    result = run("plan", "--root", root, "--json", "--record", *args)
    assert (result.status, result.out) == (status, "") and cause in result.err


@pytest.mark.parametrize(
    ("advice", "names"),
    [
        ("Slow. Sample with: L2_RQSTS.MISS;ITLB_MISSES.STLB_HIT_PS. Also", ["l2_rqsts.miss", "itlb_misses.stlb_hit"]),
        ("Sample with: NO.SUCH_EVENT", ["l1d.replacement"]),
    ],
)
def test_a_metric_is_sampled_as_its_table_says_or_else_by_its_own_events(tmp_path, advice, names):
    metric = {"MetricName": "m", "MetricExpr": "l1d.replacement / msr@tsc@", "BriefDescription": "B"}
    table = write_files(tmp_path, {"t.json": [metric | {"PublicDescription": advice}]})
    found = recording(SERVER, "M", catalogs=table)
    assert re.findall(r"name=([\w.]+)", found.perf_command) == names
    assert any("cannot be sampled: tsc" in warning for warning in found.warnings) == (len(names) == 1)


def test_arms_sample_events(tmp_path):
    metric = {"formula": "L1D_CACHE_REFILL / L1D_CACHE", "sample_events": ["L1D_CACHE_REFILL"]}
    product = {"implementer": "0x41", "part_num": "0xd0c"}
    table = write_files(
        tmp_path, {"n1.json": {"product_configuration": product, "events": {}, "metrics": {"m": metric}}}
    )
    assert line("cpu:neoverse-n1", "m", catalogs=table).count("-e ") == 1


def test_more_events_than_counters_get_a_warning():
    specs = [f"r{code:x}c4" for code in range(1, 6)]
    assert "take turns" in recording("cpu:skylakex", ",".join(specs)).warnings[0]
    assert recording("cpu:skylakex", ",".join(f"{spec}:p" for spec in specs[:2])).warnings == ()


def test_the_docs_transcript_and_the_json(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    command, _, output = re.search(r"(?s)```console\n(.*?)```", (PROJECT / "docs/recording.md").read_text())[
        1
    ].partition("\n")
    assert run(*shlex.split(command)[2:]).out == output
    document = run(*shlex.split(command)[2:], "--json").json
    assert shlex.split(document["perf_command"]) == ["perf", "record", *document["perf_args"]]
    assert document["perf_command"] in output and document["warnings"] == []


@pytest.mark.parametrize(
    ("root", "spec"), [(SERVER, "cycles:pp"), (SERVER, "mem-loads"), ("cpu:amdzen4", "ibs_op//"), (ARM, "arm_spe_0//")]
)
def test_the_plan_of_an_event_that_only_samples_points_here(root, spec):
    text = run("plan", "-e", spec, "--root", root).out
    assert text.endswith(f"pmuscan plan --record {spec}\n") and "perf stat -a" not in text
    result = run("plan", "-e", spec, "--root", root, "--json")
    assert result.json["perf_args"] and "plan --record" in result.err


def test_an_offcore_event_counts():
    assert "perf stat -a" in run("plan", "-e", "ocr.demand_data_rd.any_response", "--root", SERVER).out


@pytest.mark.parametrize(
    ("root", "precise", "others"),
    [
        ("cpu:haswell", "mem_load_uops_retired.l3_miss", "l2_rqsts.miss"),
        (SERVER, "l2_rqsts.miss cpu-cycles", "topdown-retiring unc_m_cas_count.rd page-faults"),
        ("cpu:amdzen4", "ex_ret_ops cpu-cycles", "instructions"),
        (ARM, "arm_spe_0//", "cpu-cycles"),
    ],
)
def test_list_precise(root, precise, others):
    names = {row["EventName"] for row in run("list", "--precise", "--json", "--root", root).json}
    assert set(precise.split()) <= names and names.isdisjoint(others.split())


def test_list_precise_where_nothing_is(tmp_path):
    table = write_files(tmp_path, {"t.json": [event("mine", PEBS="1")]})
    result = run("list", "mine", "--precise", "--root", GUEST, "--catalog", table)
    assert result.status == 1 and "can be sampled precisely" in result.err
