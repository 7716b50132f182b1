import re
from pathlib import Path

import pytest
from support import PROJECT, SERVER, VM, event, run, write_files

import pmuscan
from pmuscan.metrics.choice import choose

FIELD = PROJECT / "testdata" / "field"
LINUX_TABLES = PROJECT.parent / "shared" / "tables" / "linux-7.3-pmu-events.tar.xz"
LEVEL_1 = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
# What perf itself printed beside the counts, on two real laptops.
REAL = {
    "alderlake-topdown.txt": (
        ("preset:intel-hybrid", "GenuineIntel-6-97-2"),
        {"cpu_core": [19.7, 10.4, 35.7, 34.1], "cpu_atom": [34.2, 15.1, 38.4, 12.2]},
    ),
    "tigerlake-topdown.csv": (("preset:intel-server", "GenuineIntel-6-8C-1"), {"cpu": [51.0, 7.6, 31.1, 10.2]}),
}
WITH_TABLES = pytest.param("tma_", marks=pytest.mark.skipif(not LINUX_TABLES.exists(), reason="needs Linux's tables"))


@pytest.mark.parametrize("prefix", ["std.", WITH_TABLES])
@pytest.mark.parametrize("name", REAL)
def test_real_counts_give_perfs_percentages(name, prefix):
    (root, cpuid), wanted = REAL[name]
    machine = pmuscan.scan(root, cpuid=cpuid, catalogs=[] if prefix == "std." else [LINUX_TABLES])
    (report,) = machine.evaluate(FIELD / name)
    rows = {(row.pmu, row.name): row for row in report.metrics}
    assert {pmu: [round(rows[pmu, prefix + stem].value, 1) for stem in LEVEL_1] for pmu in wanted} == wanted
    if "cpu" in wanted:
        assert [rows["cpu", prefix + stem].over_threshold for stem in LEVEL_1] == [True, False, True, False]


def test_level_1_needs_no_catalog_and_deeper_levels_say_how_to_get_them():
    result = run("evaluate", FIELD / "alderlake-topdown.txt", "--topdown", 2, "--root", "cpu:GenuineIntel-6-97-2")
    assert result.out.count("Top-down on") == 2 and "pmuscan catalog fetch" in result.err
    assert "Bottleneck: backend_bound (35.7%)\n" in result.out


def node(name, expr, level, parent="", over="", **fields):
    groups = f"TopdownL{level}" + (f";{parent}_group" if parent else "")
    threshold = f"{name} > {over}" if over else ""
    entry = {"MetricName": name, "MetricExpr": expr, "MetricGroup": groups, "MetricThreshold": threshold}
    return entry | {"ScaleUnit": "100%"} | fields


TREE = [
    *(event(name, hex(code)) for code, name in enumerate(("fe", "be", "mem", "dram"), 0x11)),
    node("tma_retiring", "1 - tma_frontend_bound - tma_backend_bound", 1, over="0.7"),
    node("tma_backend_bound", "be / 100", 1, over="0.2"),
    node("tma_frontend_bound", "fe / 100", 1, over="0.15"),
    node("tma_core_bound", "(be - mem) / 100", 2, "tma_backend_bound", "0.5"),
    node("tma_memory_bound", "mem / 100", 2, "tma_backend_bound", "0.2"),
    node("tma_dram_bound", "dram / 100", 3, "tma_memory_bound", "0.1"),
    node("tma_info_ipc", "fe", 1),
]


def drawn(folder, counts, *options, table=TREE):
    text = "".join(f"{count}  {name}\n" for name, count in counts.items())
    write_files(folder, {"t.json": table, "counts": text})
    return run("evaluate", folder / "counts", "--root", SERVER, "--catalog", folder / "t.json", "--topdown", *options)


def test_the_tree_has_bars_and_marks_and_names_the_bottleneck(tmp_path):
    assert drawn(tmp_path, {"fe": 20, "be": 64, "mem": 28}, 3).out.lstrip("\n").splitlines()[:8] == [
        "Top-down on cpu",
        "  frontend_bound  20.0%  #####....................  over threshold",
        "  backend_bound   64.0%  ################.........  over threshold",
        "    core_bound    36.0%  #########................",
        "    memory_bound  28.0%  #######..................  over threshold",
        "      dram_bound      -  no value: dram is not among the counts",
        "  retiring        16.0%  ####.....................",
        "Bottleneck: backend_bound (64.0%) > memory_bound (28.0%)",
    ]


@pytest.mark.parametrize(
    ("counts", "path", "text"),
    [
        ({"fe": 16, "be": 19}, ["tma_frontend_bound"], "frontend_bound (16.0%)"),
        ({"fe": 5, "be": 5}, [], "none, as no stall is over its threshold; 90.0% is useful work"),
        ({"fe": 30}, [], "cannot be told, as backend_bound has no value"),
    ],
)
def test_the_bottleneck_is_the_largest_stall_over_its_threshold(tmp_path, counts, path, text):
    report = drawn(tmp_path, counts, "--json").json
    assert report["bottlenecks"] == [{"pmu": "cpu", "place": None, "path": path, "text": text}]
    assert {row["level"] for row in report["metrics"]} == {1}


def test_a_table_without_thresholds_takes_those_of_std_at_level_1(tmp_path):
    table = [entry | {"MetricThreshold": ""} if "MetricName" in entry else entry for entry in TREE]
    table = [{key: value.replace("tma_", "") for key, value in entry.items()} for entry in table[:-1]]
    assert "none, as no stall" in drawn(tmp_path, {"fe": 5, "be": 6, "mem": 1}, 2, table=table).out
    assert "> core_bound (59.0%)\n" in drawn(tmp_path, {"fe": 5, "be": 60, "mem": 1}, 2, table=table).out


def test_parents_are_found_by_name_where_a_table_gives_none(tmp_path):
    names = "backend_cache_l1d_bound", "backend_mem_cache_bound", "backend_mem_bound"
    table = [node("backend_bound", "cs", 1), node("memory_bound", "cs", 2), node("stray", "cs", 3)]
    table += [node(name, "cs", 0, MetricGroup="Topdown_Backend") for name in names]
    machine = pmuscan.scan(SERVER, catalogs=[write_files(tmp_path, {"t.json": table}) / "t.json"])
    assert {found.name: (found.level, found.parent) for found in choose(machine.metric_index, topdown=4)[0]} == {
        "backend_bound": (1, None),
        "memory_bound": (2, "backend_bound"),
        "stray": (3, None),
        "backend_mem_bound": (2, "backend_bound"),
        "backend_mem_cache_bound": (3, "backend_mem_bound"),
        "backend_cache_l1d_bound": (4, "backend_mem_cache_bound"),
    }


def test_a_machine_without_top_down_says_why():
    for root, cause in ((VM, "no core PMU"), ("cpu:cortex-a53", "no top-down on")):
        result = run("evaluate", "-", "--topdown", "--root", root, stdin=b"5  cs\n")
        assert result.status == 2 and cause in result.err


def test_the_worked_example_is_true(monkeypatch, capsys):
    monkeypatch.chdir(PROJECT)
    examples = dict(re.findall(r"^```(console|python)\n(.*?)^```", Path("docs/metrics.md").read_text(), re.M | re.S))
    command, _, output = examples["console"].partition("\n")
    assert run(*command.split()[2:]).out.lstrip("\n") == output
    exec(examples["python"], {})
    assert "std.frontend_bound 51.0" in capsys.readouterr().out


@pytest.mark.parametrize(("share", "path"), [(15, []), (40, ["smt_contention"])])
def test_a_stall_without_a_threshold_is_the_bottleneck_only_when_it_is_large(tmp_path, share, path):
    table = [*TREE[:4], node("tma_retiring", "0.9 - mem / 100", 1), *TREE[5:], node("smt_contention", "mem / 100", 1)]
    report = drawn(tmp_path, {"fe": 5, "be": 5, "mem": share}, "--json", table=table).json
    assert report["bottlenecks"][0]["path"] == path


@pytest.mark.parametrize(
    ("counts", "level", "meaning", "command"),
    [
        ({"fe": 20, "be": 64}, 1, "waited for data", "plan --topdown 2"),
        ({"fe": 20, "be": 64, "mem": 28}, 2, "waited for data", "plan --topdown 3"),
        ({"fe": 20, "be": 64, "mem": 28, "dram": 1}, 3, "waited for data", "plan --record tma_memory_bound"),
        ({"fe": 70, "be": 4}, 1, "short of instructions", "plan --record tma_frontend_bound"),
    ],
)
def test_the_next_step_is_a_deeper_level_while_there_is_one_and_then_a_recording(
    tmp_path, counts, level, meaning, command
):
    text = drawn(tmp_path, counts, level).out
    assert meaning in text.partition("Bottleneck")[2]
    assert text.splitlines()[-1] == f"  pmuscan {command} --root {SERVER} --catalog {tmp_path}/t.json"


def level_1(tmp_path, shares, root=SERVER):
    table = [node(name, f"{share} / 100 + 0 * cs", 1, over="0.2") for name, share in zip(LEVEL_1, shares, strict=True)]
    machine = pmuscan.scan(root, catalogs=[write_files(tmp_path, {"t.json": table}) / "t.json"])
    (report,) = machine.evaluate("5  cs\n", topdown=1)
    return " ".join(report.warnings), report.to_dict()["bottlenecks"][0]["path"]


@pytest.mark.parametrize(
    ("shares", "warning"),
    [
        ((-9, 0, 109, 0), ""),
        ((-11, 11, 100, 0), "far outside 0 to 100%: frontend_bound (-11.0%);"),
        ((-5, -6, 111, 0), "far outside 0 to 100%: backend_bound (111.0%);"),
        ((10, 10, 50, 21), ""),
        ((10, 10, 50, 19), "adds up to 89.0%"),
        ((10, 10, 50, 39), ""),
        ((10, 10, 50, 41), "adds up to 111.0%"),
    ],
)
def test_shares_that_cannot_be_right_get_a_warning_and_no_bottleneck(tmp_path, shares, warning):
    told, path = level_1(tmp_path, shares)
    assert (warning in told and not path) if warning else (not told and path == ["backend_bound"])


def test_on_zen_the_four_shares_may_fall_short_but_not_run_over(tmp_path):
    assert level_1(tmp_path, (10, 5, 30, 15), "cpu:amdzen4") == ("", ["backend_bound"])
    assert level_1(tmp_path, (30, 25, 50, 15), "cpu:amdzen4")[1] == []


def test_any_share_is_checked_and_a_deeper_one_ends_the_path_above_it(tmp_path):
    (report,) = pmuscan.scan(SERVER).evaluate("100  branches\n250  branch-misses\n")
    assert "std.branch_miss_rate (250.0%)" in report.warnings[0] and not report.metrics[0].plausible
    report = drawn(tmp_path, {"fe": 20, "be": 64, "mem": 28, "dram": 300}, 3, "--json").json
    assert report["bottlenecks"][0]["path"] == ["tma_backend_bound", "tma_memory_bound"]
