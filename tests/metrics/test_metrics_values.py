import json

import pytest
from support import HYBRID, PROJECT, SERVER, event, run, with_table, write_files

import pmuscan
from pmuscan.metrics.choice import choose
from pmuscan.metrics.literals import SYSTEM_WIDE, TASK, coverage_of
from pmuscan.metrics.values import Calculator
from pmuscan.report.readings import Measurement, Place, Reading

TWO_SOCKETS, TWO_TYPES = "preset:intel-server", "preset:intel-hybrid"
EVENTS = [event("a", "0x11"), event("b", "0x12"), event("c", "0x13")]


def metric(expr, name="m", **fields):
    return {"MetricName": name, "MetricExpr": expr, **fields}


@pytest.fixture
def evaluated(tmp_path):
    def evaluate(metrics, text, *specs, root=TWO_SOCKETS, **options):
        entries = [metric(metrics)] if isinstance(metrics, str) else metrics
        options.setdefault("names", ["m"])
        machine = with_table(root, tmp_path, EVENTS + entries)
        (report,) = machine.evaluate(text + "\n", *specs, metrics=options.pop("names"), **options)
        return report

    return evaluate


def values(report):
    return [row.value for row in report.metrics]


def test_events_match_by_attr_whatever_their_spelling(evaluated):
    report = evaluated([metric("a / b", ScaleUnit="100%")], "10  cpu/event=0x11/\n40  r12:pp\n7  b:k")
    assert [(row.name, row.pmu, row.value, row.unit) for row in report.metrics] == [("m", "cpu", 25, "%")]


@pytest.mark.parametrize(
    ("expr", "text", "reason"),
    [
        ("a / b", "1  a", "b is not among the counts"),
        ("a / b", "1  a\n2  cpu/b,cpu=0/", "b is not among the counts"),
        ("a / b", "1  a\n<not counted>  b", "b has no count: perf printed <not counted>"),
        ("a / b", "1  a\n<not supported>  b", "b has no count: perf printed <not supported>"),
        ("a / b", "1  a\n0  b", "divides by zero"),
        ("a / duration_time", "1  a", "duration_time is not known"),
        ("a * #system_tsc_freq", "1  a", "--tsc-hz"),
        ("a * #slots", "1  a", "do not tell #slots"),
        ("a * b:R", "1  a\n5  b", "b:R is a retirement latency"),
        ("a / nope", "1  a", "nope is missing"),
        ("a +", "1  a", "formula cannot be used"),
        ("cas_count_read", "1.00 MiB uncore_imc_0/cas_count_read/", "was not counted on uncore_imc_1"),
        ("uncore_imc_0@cas_count_read@", "1.00 MiB cas_count_read", "only in a sum"),
    ],
)
def test_a_metric_that_cannot_be_computed_has_no_value_and_says_why(evaluated, expr, text, reason):
    (row,) = evaluated(expr, text).metrics
    assert (row.value, row.over_threshold) == (None, None) and reason in row.reason


def test_formulas_take_raw_counts_and_seconds(evaluated):
    text = "2.00 MiB uncore_imc/cas_count_read/\n500,000,000 ns duration_time\n1.00 msec task-clock"
    assert values(evaluated("cas_count_read * 64 / duration_time", text)) == [4 << 20]
    assert values(evaluated(r"task\-clock", text)) == [pytest.approx(1e6)]
    assert values(evaluated(r"task\-clock", "1,000,000      task-clock")) == [1e6]
    assert values(evaluated("a / duration_time", "6,,a,1,100.00,,", duration=3)) == [2]


def test_instances_add_up_once(evaluated):
    parts = "\n".join(f"{n}  uncore_imc_{n}/event=5/" for n in range(8))
    expr = r"uncore_imc@event\=5@ / source_count(uncore_imc@event\=5@)"
    for text in (parts, "28  uncore_imc/event=5/", f"{parts}\n28  uncore_imc/event=5/"):
        assert values(evaluated(expr, text)) == [3.5]


def test_each_place_has_its_own_value_and_its_own_size(evaluated):
    text = "S0  16  32  a\nS0  1  2000000000 ns duration_time\nS1  16  64  a"
    report = evaluated("a / #num_cpus_online / #num_packages / duration_time", text)
    assert [(row.place, row.value) for row in report.metrics] == [("S0", 1), ("S1", 2)]
    assert values(evaluated("a / #num_cpus_online / #num_packages", "64  a")) == [1]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("8  uncore_imc/event=5/", 16),
        ("S1  8  8  uncore_imc/event=5/", 8),
        ("\n".join(f"1  uncore_imc_{n}/event=5/" for n in range(8)), 16),
    ],
)
def test_aggr_nr_counts_every_instance_on_every_socket_of_the_place(evaluated, text, number):
    assert values(evaluated(r"aggr_nr(uncore_imc@event\=5@)", text)) == [number]


@pytest.mark.parametrize(("place", "dies"), [("", 4), ("S1  4", 2), ("S1-D1  2", 1), ("CPU5", 1)])
def test_the_number_of_dies_is_that_of_the_place(evaluated, place, dies):
    files = {f"sys/devices/system/cpu/cpu{cpu}/topology/die_id": str(cpu // 2 % 2) for cpu in range(8)}
    root = {"arch": "x86_64", "cpus": "0-7", "threads": 1, "packages": 2, "files": files, "pmus": {"software": {}}}
    assert values(evaluated("cs * #num_dies", f"{place}  1  cs", root=root)) == [dies]


def test_core_types_are_never_mixed(evaluated):
    def by_type(text, expr="instructions / cycles"):
        return {(row.pmu, row.place): row.value for row in evaluated(expr, text, root=TWO_TYPES).metrics}

    crossed = "6  cpu_core/instructions/\n3  cpu_atom/cycles/"
    assert set(by_type(crossed).values()) == set(by_type("6  instructions\n3  cycles").values()) == {None}
    assert by_type(crossed + "\n2  cpu_core/cycles/") == {("cpu_core", None): 3, ("cpu_atom", None): None}
    assert by_type("6  cpu_core/r3c/\n2  cpu_atom/r3c/", "r3c") == {("cpu_core", None): 6, ("cpu_atom", None): 2}
    per_cpu = "CPU0  6  instructions\nCPU4  1  instructions\nCPU0  3  cycles\nCPU4  4  cycles"
    assert by_type(per_cpu) == {("cpu_core", "CPU0"): 2, ("cpu_atom", "CPU4"): 0.25}
    assert by_type("6  cs", "cs") == {("default_core", None): 6}


def test_core_types_of_one_pmu_are_not_mixed_either(tmp_path):
    table = write_files(tmp_path, {"m.json": [metric("stall_backend_ilock_agu / cpu_cycles")]}) / "m.json"
    machine = pmuscan.scan(PROJECT / "testdata/field/one-pmu-three-cores.yaml", catalogs=[table])
    (report,) = machine.evaluate("1  stall_backend_ilock_agu\n2  cpu_cycles\n", metrics=["m"])
    assert values(report) == [None] and "different core types" in report.metrics[0].reason


def test_the_group_that_holds_a_metric_serves_it(evaluated):
    text = "100,,a,501,50.10,,\n1,,c,501,50.10,,\n10,,a,499,49.90,,\n5,,b,499,49.90,,"
    report = evaluated([metric("a / b"), metric("a / c", "n")], text, names=["m,n"])
    assert (values(report), report.warnings) == ([2, 100], ())


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("1,,a,501,50.10,,\n1,,b,499,49.90,,", "m were counted at different times"),
        ("1  a  (50.00%)\n1  b", "m were counted at different times"),
        ("1  a  (50.00%)\n1  b  (50.00%)", "may have been counted at different times"),
        ("1,,a,501,100.00,,\n1,,b,499,100.00,,", None),
    ],
)
def test_counts_from_different_times_are_warned_of(evaluated, text, warning):
    assert [warning in told for told in evaluated("a / b", text).warnings] == ([True] if warning else [])


def test_counts_from_different_runs_are_warned_of(tmp_path):
    machine = with_table(SERVER, tmp_path, [*EVENTS, metric("a / b")])
    metrics = choose(machine.metric_index, ["M"])[0]
    readings = [Reading((found,), 4, run=run) for run, found in enumerate(metrics[0].events)]
    rows, (warning,) = Calculator(machine.metric_index, metrics).values(Measurement([Place(None, readings)], 1))
    assert rows[0].value == 1 and "different times" in warning


@pytest.mark.parametrize(
    ("threshold", "over"),
    [("m > 0.2", True), ("m > 0.3", False), ("m > 0.2 & n > 1", None), ("m > 0.3 & n > 1", False),
     ("m > 0.2 | n > 1", True), ("m > 0.3 | n > 1", None), ("b > 3", True), ("m >", None), ("", None)],
)  # fmt: skip
def test_a_threshold_is_told_where_the_counts_decide_it(evaluated, threshold, over):
    entries = [metric("a / b", ScaleUnit="100%", MetricThreshold=threshold), metric("c", "n")]
    assert evaluated(entries, "1  a\n4  b").metrics[0].over_threshold is over


def test_a_retirement_latency_is_the_tables_mean(evaluated, tmp_path):
    entries = [event("slow", "0x14", RetirementLatencyMean=2.5), metric("slow * slow:R")]
    report = evaluated(entries, "4  slow\n9  slow:R")
    assert values(report) == [10] and "table's mean" in report.warnings[0]
    shown = run("metrics", "--root", SERVER, "--no-builtin", "--catalog", tmp_path / "table.json")
    assert "needs     slow\n" in shown.out and "slow:R is the table's mean, 2.5 cycles" in shown.out
    assert values(evaluated("a * a:R", "4  a\n9  a:R")) == [36]  # sampled by perf, where the table has none


def test_counts_of_user_space_alone_serve_with_a_warning(evaluated):
    report = evaluated(r"a / b / task\-clock", "8  a:u\n2  b:u\n2  task-clock:u")
    assert values(report) == [2] and "exclude_kernel" in report.warnings[0]
    assert values(evaluated("a:k / a", "8  a:k")) == [None]
    assert values(evaluated("a / b", "8  a:u\n2  b")) == [None]


def test_the_target_chooses_the_branch(evaluated, tmp_path):
    expr, header = "a if #core_wide else b", " Performance counter stats for '{}':\n1  a\n2  b"
    assert values(evaluated(expr, header.format("system wide"))) == [1]
    assert values(evaluated(expr, header.format("./app"))) == [2]
    assert values(evaluated(expr, header.format("CPU(s) 0"))) == [2]
    assert values(evaluated(expr, header.format("CPU(s) 0-1"))) == [1]
    assert values(evaluated(expr, "2,,b,1,100.00,,")) == [2]
    hardware = pmuscan.scan(TWO_SOCKETS).hardware
    assert (coverage_of(hardware, None), coverage_of(hardware, hardware.online_cpus)) == (TASK, SYSTEM_WIDE)


def test_the_rate_of_the_tsc_is_given_or_counted(evaluated):
    assert values(evaluated("a * #SYSTEM_TSC_FREQ", "2  a", tsc_hz=1e9)) == [2e9]
    assert values(evaluated("a * #SYSTEM_TSC_FREQ", "2,,a,1,100.00,,\n6000,,msr/tsc/,2000,100.00,,")) == [6e9]


def test_a_runtime_parameter_gives_a_metric_for_each_chip(evaluated):
    pmu = {"formats": {"offset": "config:0-7", "chip": "config:8-15"}, "events": {"E": "offset=1,chip=?"}}
    root = {"pmus": {"hv_24x7": pmu}, "files": {"sys/bus/event_source/devices/hv_24x7/interface/sockets": "2"}}
    report = evaluated(
        [metric(r"hv_24x7@E\,chip\=?@", AggregationMode="PerChip")],
        "3  hv_24x7/E,chip=0/\n4  hv_24x7/E,chip=1/",
        root=root,
    )
    assert [(row.name, row.value) for row in report.metrics] == [("m_0", 3), ("m_1", 4)]


def test_with_no_names_it_gives_what_the_counts_suffice_for(evaluated):
    entries = [metric("a / b"), metric("a / c", "n"), metric("a / duration_time", "o"), metric("7", "p")]
    report = evaluated(entries, "1  a\n2  b\n3  mystery", names=[])
    assert [row.name for row in report.metrics] == ["m"]
    assert [(row.name, row.value) for row in report.counts] == [("a", 1), ("b", 2)]
    assert "mystery" in report.warnings[0] and "line 3" in report.warnings[0]


def test_named_events_are_summed_and_scaled_in_the_order_asked(evaluated):
    text = "32768  uncore_imc/event=5,umask=0xcf/\n5  mine\n2.0 seconds time elapsed"
    report = evaluated("a", text, "c,duration_time,cas_count_read", "cpu/a,name=mine/")
    found = [(row.name, row.value, row.unit) for row in report.counts]
    assert found == [("c", None, ""), ("duration_time", 2e9, "ns"), ("cas_count_read", 2, "MiB"), ("mine", 5, "")]
    assert values(report) == [5]


@pytest.mark.parametrize(
    ("text", "total"),
    [
        (" Performance counter stats for 'x':\n100  cpu_atom/cycles/ (18.00%)\n200  cpu_core/cycles/ (82.00%)", 182),
        (" Performance counter stats for 'x':\n<not counted>  cpu_atom/cycles/\n200  cpu_core/cycles/", 200),
        ("100,,cpu_atom/cycles/,180,18.00,,\n200,,cpu_core/cycles/,820,82.00,,", 182),
        ("100,,cpu_atom/cycles/,500,50.00,,\n200,,cpu_core/cycles/,500,50.00,,", 300),
        (" Performance counter stats for 'system wide':\n100  cpu_atom/cycles/ (18.00%)\n200  cpu_core/cycles/", 300),
    ],
)
def test_a_tasks_time_on_the_other_core_type_is_not_multiplexing(evaluated, text, total):
    assert evaluated("cs", text, "cycles", root=HYBRID).counts[0].value == total


def test_the_command_reads_standard_input_and_gives_a_line_for_each_interval():
    text = "".join(
        f"{t}.000000000;{n};;instructions;1;100,00\r\n{t}.000000000;2;;cycles;1;100,00\r\n" for t, n in ((1, 2), (3, 6))
    )
    for encoding in ("utf-8-sig", "utf-16"):
        result = run("evaluate", "-", "-M", "STD.IPC", "--json", "--root", SERVER, stdin=text.encode(encoding))
        reports = [json.loads(line) for line in result.out.splitlines()]
        assert [(one["duration"], one["metrics"][0]["value"]) for one in reports] == [(1, 1), (2, 3)]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", (), "no counts"),
        (b"hello\n", (), "no counts"),
        (b"PERFILE2\0\0", (), "perf stat report"),
        (b"\x1f\x8b\x08\0", (), "unpack it"),
        (b"1" * (1 << 21), (), "longer than the limit"),
        (b"5  cpu_atom/cycles/\n", (), "--root names the machine"),
        (b"5  cs\n", ("-M", "std.ipx"), "did you mean std.ipc"),
        (b"5  cs\n", ("--tsc-hz", "nan"), "above 0"),
        (None, (), "no such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_input_is_refused_with_its_cause(tmp_path, content, options, cause):
    write_files(tmp_path, {} if content is None else {"counts": content})
    result = run("evaluate", tmp_path / "counts", "--root", SERVER, *options)
    assert (result.status, result.out) == (2, "") and cause in result.err


@pytest.mark.parametrize(
    "text",
    [
        " Performance counter stats for 'x' (2 runs):\n1.00 MiB cas_count_read",
        "1.00,MiB,cas_count_read,0.10%,1,100.00,,",
    ],
)
def test_a_sum_over_pmus_from_repeated_runs_is_doubted(evaluated, text):
    assert "only the first PMU's part of cas_count_read" in evaluated("cas_count_read", text).warnings[0]


def test_a_group_is_found_though_perf_prints_it_without_its_modifiers(evaluated):
    assert [(row.name, row.value) for row in evaluated("a", "1  a\n2  b", "{a,b}:u").counts] == [("a:u", 1), ("b:u", 2)]
