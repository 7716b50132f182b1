"""The std metrics. The expected values are worked out by hand from each vendor's formula."""

import json
import runpy
import shutil

import pytest
from support import PROJECT, SERVER, run, with_table

import pmuscan
import pmuscan.testing

LEVEL_1 = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
SHARES = {"topdown-fe-bound": 200, "topdown-bad-spec": 100, "topdown-be-bound": 300, "topdown-retiring": 400}
BIG_CORE = SHARES | {"slots": 1000, "int_misc.uop_dropping": 20, "int_misc.clears_count": 2}
ZEN = {
    "ls_not_halted_cyc": 100, "de_no_dispatch_per_slot.no_ops_from_frontend": 120, "de_src_op_disp.all": 300,
    "ex_ret_ops": 240, "de_no_dispatch_per_slot.backend_stalls": 144,
}  # fmt: skip
ARM = {
    "cpu_cycles": 1000, "stall_slot": 3000, "stall_slot_frontend": 2000, "stall_slot_backend": 1000,
    "op_retired": 750, "op_spec": 1000, "br_mis_pred": 10,
}  # fmt: skip


def values(root, counts, names, pmu="", **options):
    lines = ({"counter-value": str(n), "event": f"{pmu}/{name}/" if pmu else name} for name, n in counts.items())
    text = "\n".join(map(json.dumps, lines))
    (report,) = pmuscan.scan(root).evaluate(text, metrics=[f"std.{name}" for name in names], **options)
    found = {row.name: row.value for row in report.metrics if not pmu or row.pmu == pmu}
    return [found[f"std.{name}"] for name in names]


def atom(*names):
    return dict(zip(("cpu_clk_unhalted.core", *names), (100, 120, 60, 240, 180), strict=False))


@pytest.mark.parametrize(
    ("root", "pmu", "counts", "expected"),
    [
        ("cpu:sapphirerapids", "", BIG_CORE, (18, 12, 30, 40)),
        ("cpu:tigerlake", "", BIG_CORE, (18, 11, 31, 40)),
        ("cpu:alderlake", "cpu_core", BIG_CORE, (18, 12, 30, 40)),
        ("cpu:lunarlake", "cpu_core", BIG_CORE, (20, 10, 30, 40)),
        (
            "cpu:skylakex", "",
            {
                "cpu_clk_unhalted.thread_any": 500, "idq_uops_not_delivered.core": 200, "uops_issued.any": 450,
                "uops_retired.retire_slots": 400, "int_misc.recovery_cycles_any": 10,
            },
            (20, 7, 33, 40),
        ),
        (
            "cpu:alderlake", "cpu_atom", atom("topdown_fe_bound.all", "topdown_be_bound.all", "topdown_retiring.all"),
            (24, 16, 12, 48),
        ),
        (
            "cpu:sierraforest", "",
            atom(*(f"topdown_{name}.all_p" for name in ("fe_bound", "bad_speculation", "be_bound", "retiring"))),
            (20, 10, 40, 30),
        ),
        ("cpu:amdzen4", "", ZEN, (20, 10, 24, 40)),
        ("cpu:amdzen5", "", ZEN, (15, 7.5, 18, 30)),
        ("cpu:0x410fd493", "", ARM, (39, 14, 17, 30)),
        ("cpu:0x410fd490", "", ARM, (19, 19, 17, 45)),  # before r0p3, one stalled slot a cycle is false
    ],
)  # fmt: skip
def test_level_1(root, pmu, counts, expected):
    assert values(root, counts, LEVEL_1, pmu) == pytest.approx(expected)


def test_the_units():
    counts = {"instructions": 6000, "cycles": 3000, "branches": 500, "branch-misses": 25, "l1d.replacement": 120}
    assert values("cpu:skylake", counts, ("ipc", "branch_miss_rate", "l1d_mpki")) == pytest.approx((2, 5, 20))


def test_bandwidth_power_and_clock_rate_from_perfs_scaled_counts():
    text = (
        "4000000,,unc_m_cas_count.rd,1,100.00\n50.00,Joules,power/energy-pkg/,1,100.00\n"
        "6000000000,,cycles,1,100.00\n2000.00,msec,task-clock,1,100.00\n"
    )
    names = ["std.memory_bandwidth_read", "std.package_power", "std.clock_rate"]
    (report,) = pmuscan.scan("preset:intel-server").evaluate(text, metrics=names, duration=2)
    assert [(row.value, row.unit) for row in report.metrics] == [
        (pytest.approx(128), "MB/s"), (pytest.approx(25), "W"), (pytest.approx(3), "GHz"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("root", "name", "reason"),
    [
        ("cpu:amdzen3", "std.retiring", "only since Zen 4"),
        ("cpu:amdzen2", "std.llc_mpki", "only the amd_l3 PMU"),
        ("cpu:neoverse-n1", "std.frontend_bound", "width is not known"),
        ("cpu:cortex-a53", "std.dtlb_mpki", "dtlb_walk"),
        ("cpu:skylake", "std.memory_bandwidth_read", "no memory controller PMU"),
    ],
)
def test_a_metric_with_no_honest_equivalent_says_why(root, name, reason):
    (metric,) = pmuscan.scan(root).metrics(name, unavailable=True)
    assert not metric.available and reason in metric.reason


def test_every_cpu_has_the_same_names_and_formulas_that_parse():
    names = set()
    for cpu in ("alderlake", "goldmont", "amdzen1", "t410", "hip08", "ampereone", "power9", "cf_z16", "p550"):
        metrics = pmuscan.scan(f"cpu:{cpu}").metrics("std", unavailable=True)
        assert not [metric.name for metric in metrics if metric.error or not metric.description]
        names.add(frozenset(metric.name for metric in metrics))
    assert [len(found) for found in names] == [18]


def test_a_catalog_can_replace_one_and_no_builtin_drops_them(tmp_path):
    (tmp_path / "mine.yaml").write_text("- {MetricName: std.ipc, MetricExpr: instructions / ref\\-cycles}")
    (metric,) = pmuscan.scan("cpu:skylake", catalogs=tmp_path / "mine.yaml").metrics("std.ipc")
    assert metric.events == ("instructions", "ref-cycles")
    assert run("metrics", "--root", "preset:intel-server", "--no-builtin").status == 1


def test_the_table_in_the_docs_is_current():
    tool = runpy.run_path(str(PROJECT / "tools" / "std_table.py"))
    assert tool["current_page"]() == tool["PAGE"].read_text(), "run tools/std_table.py"


def test_each_file_is_a_table_that_lints_clean(tmp_path):
    folder = PROJECT / "pmuscan" / "catalog" / "std"
    files = [path for path in folder.glob("*.yaml") if path.name != "definitions.yaml"]
    shutil.copy(folder / "definitions.yaml", tmp_path)
    for path in files:
        (tmp_path / path.stem).mkdir()
        shutil.copy(path, tmp_path / path.stem)
    rows = (f"GenuineIntel-6-{0x10 + number:X},v1,{path.stem},core\n" for number, path in enumerate(files))
    (tmp_path / "mapfile.csv").write_text("Family-model,Version,Filename,EventType\n" + "".join(rows))
    problems = pmuscan.testing.lint(tmp_path, ignore=["unknown-event"])  # the events are in the built-in tables
    assert files and not [problem for problem in problems if not problem.file.endswith("definitions.yaml")]


def test_a_metric_that_needs_no_events_here_gets_no_perf_line(tmp_path):
    formulas = {"pmem": "cycles if #has_pmem else 0", "time": "duration_time"}
    machine = with_table(SERVER, tmp_path, [{"MetricName": name, "MetricExpr": formulas[name]} for name in formulas])
    empty, timed = machine.plan(metrics="pmem"), machine.plan(metrics="pmem,time")
    assert empty.warnings == ("there is nothing to count: on this machine, no event is needed for pmem",)
    assert (empty.perf_command, timed.perf_command, timed.warnings) == ("", "perf stat -a -e duration_time", ())
