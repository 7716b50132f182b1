"""perf's output as people posted or saved it, and more of the same kinds."""

import math

import pytest
from support import PROJECT, event, with_table

import pmuscan

FIELD = PROJECT / "testdata/field/perf-stat"
IMC = {"cpumask": "0,24", "formats": {"event": "config:0-7", "umask": "config:8-15"}}
SKYLAKE_SERVER = {
    "cpuid": "GenuineIntel-6-55-4", "cpus": "0-47", "packages": 2, "threads": 1,
    "pmus": {"software": {}, **{f"uncore_imc_{n}": IMC for n in range(6)}},
}  # fmt: skip
BANDWIDTH = ["std.memory_bandwidth_read"]
TASK = " Performance counter stats for './app':\n"


def reports(root, output, *specs, **options):
    if isinstance(output, str):
        output = FIELD / output if output.endswith((".txt", ".csv")) else output + "\n"
    return pmuscan.scan(root).evaluate(output, *specs, **options)


def report(root, output, *specs, **options):
    (only,) = reports(root, output, *specs, **options)
    return only


def values(rows, digits=2):
    return [None if row.value is None else round(row.value, digits) for row in rows]


def shares(found, digits):
    names = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
    return values([next(row for row in found.metrics if row.name.endswith(name)) for name in names], digits)


def told(found, words):
    return any(words in warning for warning in found.warnings)


def test_a_plain_perf_stat_on_x86_gives_the_ipc():
    assert values(report("cpu:amdzen4", "cpu-cycles.txt", metrics=["std.ipc,std.clock_rate"]).metrics, 1) == [4.7, 5.2]


@pytest.mark.parametrize(
    ("root", "text", "ipc"),
    [
        ("cpu:skylake", "6  inst_retired.any\n3  cpu_clk_unhalted.thread", 2),
        ("cpu:skylake", "6  rc0:u\n3  cpu-cycles:u", 2),
        ("cpu:amdzen4", "6  ex_ret_instr\n3  ls_not_halted_cyc", 2),
        ("cpu:neoverse-n2", "6  inst_retired\n3  cpu_cycles", 2),
        ("cpu:skylake", "6  instructions\n1  r3c\n3  cycles", 2),
        ("cpu:skylake", "6  instructions\n3  cpu_clk_unhalted.thread_any", None),
        ("cpu:skylake", "6  instructions\n3  r3c:k", None),
        ("cpu:amdzen4", "6  instructions\n3  r3c", None),
    ],
)
def test_a_raw_event_serves_for_the_generic_one_that_is_mapped_to_it(root, text, ipc):
    assert values(report(root, text, metrics=["std.ipc"]).metrics) == [ipc]


def test_a_generic_event_serves_for_the_raw_one():
    assert values(report("cpu:skylake", "3  cycles", "cpu_clk_unhalted.thread").counts) == [3]


def test_the_clocks_serve_for_each_other():
    assert values(report("cpu:skylake", "cpu-clock.txt", metrics=["std.clock_rate"]).metrics, 3) == [0.638]
    assert values(report("cpu:skylake", "2.50 msec task-clock", "cpu-clock").counts) == [2.5]


def test_a_cpus_clock_is_that_of_its_core_type():
    text = "CPU0  1.00 msec cpu-clock\nCPU0  3000000  cpu_core/cycles/\nCPU4  1.00 msec cpu-clock"
    found = report("preset:intel-hybrid", text + "\nCPU4  2000000  cpu_atom/cycles/")
    assert [(row.pmu, row.value) for row in found.metrics] == [("cpu_core", 3), ("cpu_atom", 2)]


def test_a_share_on_a_metrics_own_line_is_not_that_of_the_event_above():
    assert values(report("cpu:alderlake", "share-of-next-metric.txt", "branch-misses").counts) == [15_196_483]


@pytest.mark.parametrize(
    ("text", "running"),
    [
        ("5  cycles  # 1.0 a\n  # 2.0 b  (50.00%)", 0.5),
        ("5  cycles\n  # 2.0 b  (50.00%)", 1),
        ("5  cycles  # 1.0 a  (25.00%)\n  # 2.0 b  (50.00%)", 0.25),
        ("5  cycles  # 1.0 a\n TopdownL1  # 2.0 b\n  # 3.0 c  (50.00%)", 1),
    ],
)
def test_a_share_belongs_to_a_row_only_while_its_metrics_go_on(text, running):
    assert report("cpu:skylake", text).counts[0].running == running


def test_two_rows_of_one_name_are_two_rows():
    assert values(report("cpu:alderlake", "hybrid-unlabelled.txt").counts) == [18_537_217, 4_445_579]
    assert values(report("cpu:skylake", "1  cs\n2  cycles\n3  cs").counts) == [1, 2, 3]


def test_rows_of_core_types_that_perf_does_not_name_are_taken_in_its_order():
    found = report("cpu:alderlake", "hybrid-unlabelled.txt", "LLC-loads")
    assert values(found.counts) == [round((18_537_217 * 0.27 + 4_445_579 * 89.51) / 89.78)] and told(found, "core type")
    found = report("cpu:alderlake", "1  cycles\n2  cycles\n3  instructions\n4  instructions")
    assert [(row.pmu, row.value) for row in found.metrics] == [("cpu_atom", 3), ("cpu_core", 2)]


def test_of_several_copies_a_metric_takes_the_one_printed_with_its_other_events(tmp_path):
    entries = [event("L1I_TLB", "0x26"), event("ITLB_WALK", "0x35"), event("INST_RETIRED", "0x8")]
    entries += [
        {"MetricName": "itlb_mpki", "MetricExpr": "ITLB_WALK / INST_RETIRED * 1000"},
        {"MetricName": "itlb_walk_rate", "MetricExpr": "ITLB_WALK / L1I_TLB"},
    ]
    (found,) = with_table("preset:intel-server", tmp_path, entries).evaluate(FIELD / "repeated-event.txt")
    assert [row.value for row in found.metrics] == [6851 / 97_279_240 * 1000, 5661 / 35_861_936]


def test_a_copy_with_no_metric_beside_it_begins_a_group():
    text = "9  instructions  (50.00%)\n1  branches  (50.00%)\n6  instructions  (50.00%)\n3  cycles  (50.00%)"
    assert values(report("cpu:skylake", text, metrics=["std.ipc"]).metrics) == [2]


def test_without_a_corrections_event_the_shares_are_uncorrected():
    found = report("cpu:tigerlake", "tigerlake-older-perf.txt", topdown=1)
    assert shares(found, 1) == [6.0, 18.5, 10.6, 65.0] and told(found, "no count of int_misc.uop_dropping")
    assert len(report("cpu:tigerlake", "tigerlake-older-perf.txt").metrics) == 4


@pytest.mark.parametrize(
    ("correction", "share"), [("", 25), ("<not counted>  br_mis_pred", 25), ("1  br_mis_pred", 21)]
)
def test_arms_correction_is_applied_where_it_was_counted(correction, share):
    text = f"100  cpu_cycles\n200  stall_slot_frontend\n{correction}"
    found = report("cpu:neoverse-v1", text, metrics=["std.frontend_bound"])
    assert values(found.metrics) == [share] and told(found, "br_mis_pred") == (share == 25)


def test_a_correction_is_needed_by_a_metric_that_is_about_it(tmp_path):
    entries = [event("br_mis_pred", "0x10"), {"MetricName": "m", "MetricExpr": "br_mis_pred / cs"}]
    (found,) = with_table("preset:intel-server", tmp_path, entries).evaluate("5  cs\n", metrics=["m"])
    assert "br_mis_pred is not among" in found.metrics[0].reason


def test_a_reason_names_the_event_that_is_really_missing():
    text = (FIELD / "tigerlake-older-perf.txt").read_text().replace("topdown-be-bound:u", "cs:u")
    assert {row.reason for row in report("cpu:tigerlake", text, topdown=1).metrics} == {
        "topdown-be-bound is not among the counts"
    }


def test_on_a_model_the_counts_tell_whether_smt_was_on():
    found = report("cpu:skylake", "skylake-no-smt.txt", topdown=1)
    assert shares(found, 0) == [14, 32, 7, 48] and told(found, "SMT off")


def test_on_a_machine_with_smt_they_do_not(tmp_path):
    entries = [{"MetricName": "m", "MetricExpr": "faults if #smt_on else cs"}]
    (found,) = with_table("preset:intel-server", tmp_path, entries).evaluate("5  cs\n", metrics=["m"])
    assert values(found.metrics) == [None]


def test_shares_far_outside_0_to_100_are_named_in_a_warning():
    found = report("cpu:skylake", "skylake-sysfs-topdown.txt", topdown=1)
    assert told(found, "211.9%") and told(found, "485.6%")


def test_the_rows_of_unmerged_instances_add_up():
    found = report(SKYLAKE_SERVER, "unmerged.csv", metrics=BANDWIDTH)
    assert values(found.metrics) == [19_881.81, 19_652.18] and not found.warnings
    assert len(found.counts) == 13 and found.value("unc_m_cas_count.rd", "CPU24", pmu="uncore_imc_1") == 15_616_000


@pytest.mark.parametrize(
    "row", ["CPU0,{},,mine,9,100.00,,", "{}  mine", "{}  mine [uncore_imc_{}]", "{}  uncore_imc_{}/mine/"]
)
def test_they_add_up_under_a_name_too(row):
    text = "\n".join(row.format(10**n, n) for n in range(6))
    assert values(report(SKYLAKE_SERVER, text, "uncore_imc/event=4,name=mine/").counts) == [111_111]


def test_copies_of_a_sum_do_not_add_up():
    assert values(report(SKYLAKE_SERVER, "7  unc_m_cas_count.rd\n" * 6, "unc_m_cas_count.rd").counts) == [7]


def test_instances_that_are_too_few_or_not_all_counted_give_no_metric():
    row, options = "CPU0  7  unc_m_cas_count.rd\n", {"metrics": BANDWIDTH, "duration": 1}
    found = report(SKYLAKE_SERVER, row * 5, **options)
    assert "not counted on uncore_imc_5" in found.metrics[0].reason and told(found, "not one for each")
    assert values(report(SKYLAKE_SERVER, row * 5 + row.replace("7", "<not counted>"), **options).metrics) == [None]


def test_a_log_may_begin_anywhere():
    first, second = reports(SKYLAKE_SERVER, "cut-intervals.csv", metrics=BANDWIDTH)
    assert values([*first.metrics, *second.metrics]) == [None, 1000] and told(first, "middle of a run")
    assert reports(SKYLAKE_SERVER, "cut-intervals.csv", metrics=BANDWIDTH, duration=1)[0].metrics[0].value == 1000


@pytest.mark.parametrize(
    ("start", "intervals", "durations"),
    [
        ("", {9: 90}, [9]),
        ("", {1: 10, 2: 10, 2.5: 5}, [1, 1, 0.5]),
        ("", {2: 10, 3: 10}, [None, 1]),
        ("", {9: 10, 10: 1, 11: 10}, [None, 1, 1]),
        ("", {1: 40, 1.25: 10}, [1, 0.25]),
        ("", {1: 10, 1.001: 10}, [1, 0.001]),
        ("# started on Monday\n", {1: 10, 1.25: 10}, [1, 0.25]),
        ("", {9: 10, 10: 10, 1: 10, 2: 10}, [None, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("row", ["{:.9f},7,,cs,{},100.00,,", "{:16.9f}  {}  cs"])
def test_the_first_time_is_a_length_only_where_the_run_began(start, intervals, durations, row):
    text = start + "\n".join(row.format(*pair) for pair in intervals.items())
    assert [found.duration and round(found.duration, 9) for found in reports("cpu:skylake", text)] == durations


def test_runs_appended_to_one_file_stay_apart():
    assert [values(found.counts) for found in reports("cpu:skylake", "appended.csv")] == [[100], [200], [300]]
    text = "".join(f"{n},,instructions,9,100.00,,\n1,,cycles,9,100.00,,\n" for n in (1, 2, 3))
    assert [values(found.metrics) for found in reports("cpu:skylake", text)] == [[1], [2], [3]]
    instances = "".join((FIELD / "unmerged.csv").read_text().splitlines(keepends=True)[1:])
    assert [values(found.counts) for found in reports(SKYLAKE_SERVER, instances * 2, "unc_m_cas_count.rd")] == [
        [465_980_000, 460_598_000]
    ] * 2


def test_a_run_with_no_usable_count_is_told_of():
    good, bad = TASK + "5  cs\n", TASK + "5  mystery\n"
    assert told(report("cpu:skylake", bad + good), "mystery")
    assert told(reports("cpu:skylake", good + bad)[1], "mystery")


def test_a_thread_may_have_any_name():
    found = report("cpu:skylake", "thread-names.txt")
    assert [(row.place, row.value) for row in found.counts] == [("Web Content-4100", 102), ("GC Thread#0-4101", 122)]


def test_the_programs_output_may_precede_a_row():
    found = reports("cpu:skylake", "progress-dots.txt")
    assert [(one.time, *values(one.counts), *one.warnings) for one in found] == [(0.1, 501), (0.2, 500), (0.3, 499)]


@pytest.mark.parametrize(
    ("line", "is_doubted"),
    [
        ("...501,,cs,9,100.00,,", False),
        ("step 501,,cs,9,100.00,,", True),
        ("working: CPU1,501,,cs,9,100.00,,", False),
        ("." * 5000 + "0.200000000,501,,cs,9,100.00,,", False),
        ("12 of 40     0.200000000   501   cs", False),
        ("\x1b[2K\x1b[?25l50%\r     0.200000000   501   cs", False),
        ('{50%} {"counter-value" : "501", "event" : "cs"}', False),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_in_every_form_and_with_a_warning_where_its_digits_may_be_in_the_row(line, is_doubted):
    found = report("cpu:skylake", line)
    assert (values(found.counts), told(found, "precedes")) == ([501], is_doubted)


@pytest.mark.parametrize(
    ("good", "line"),
    [
        ("5,,cs,9,100.00,,", "1.5E+09,,cycles,9,100.00,,"),
        ("5,,cs,9,100.00,,", "1,234,567,,cycles,9,100.00,,"),
        ("5,,cs,9,100.00,,", "-7,,cycles,9,100.00,,"),
        ("5,,cs,9,100.00,,", "7,,cyc"),
        ("5,,cs,9,100.00,,", "1,234      cycles"),
        ("5  cs", "1.5e9      cycles    # 1.2 GHz"),
        ("5  cs", "done!  1,234      cycles"),
        ("5  cs", "<not counted>"),
        ("1.000000000  5  cs", "1.000000000  1,23"),
        ("1.000000000  5  cs", "1,234      cycles"),
        ("1.000000000,5,,cs,9,100.00,,", "summary,5,,cs,9,100.00,,"),
        ("5  cs\r1.0 seconds time elapsed", "1,234      cycles"),
    ],
)
def test_a_line_that_looks_like_a_count_and_is_not_read_is_named(good, line):
    found = report("cpu:skylake", f"{good}\n{line}")
    assert values(found.counts) == [5] and told(found, f"line {len(good.splitlines()) + 1}:")


def test_the_programs_own_lines_get_no_warning():
    noise = "3 files\ncopied 12 of 40 files, 0.123456789 s\n{}\na,b,c\n"
    found = report("cpu:skylake", f"{noise}{TASK}5  cs\n1.0 seconds time elapsed\n{noise}")
    assert (values(found.counts), found.warnings) == ([5], ())


def test_every_name_that_is_left_out_is_named_once_for_all_intervals():
    text = "".join(f"{t}.000000000  5  {name}\n" for t in (1, 2) for name in ("cs", *(f"x{n}y" for n in range(9))))
    first, second = reports("cpu:skylake", text)
    assert first.warnings == second.warnings and all(told(first, f"x{n}y") for n in range(9))


def test_intervals_may_differ_in_their_events_places_and_copies():
    intervals = [
        ["a-1,6,,instructions,9", "a-1,3,,cycles,9"],
        ["a-1,2,,cycles,9", "a-1,6,,instructions,9", "b-2,8,,instructions,9", "b-2,2,,cycles,9"],
        ["b-2,9,,instructions,9", "b-2,0,,cycles,9"],
        ["b-2,1,,cycles,8", "b-2,10,,instructions,9", "b-2,2,,cycles,9"],
        ["b-2,1,,cycles,9", "b-2,10,,instructions,9", "b-2,2,,cycles,8"],
        ["b-2,<not counted>,,cycles,0", "b-2,12,,instructions,9", "b-2,2,,cycles,8"],
    ]
    text = "\n".join(f"{time}.000000000,{row},50.00,," for time, rows in enumerate(intervals, 1) for row in rows)
    found = reports("cpu:skylake", text, metrics=["std.ipc"])
    assert [values(one.metrics) for one in found] == [[2], [3, 4], [None], [5], [10], [6]]


def test_a_dict_has_each_count_in_the_unit_of_a_report():
    counts = {"instructions": 6e6, "cycles": 3_000_000, "task-clock": 1.5, "duration_time": 2e9, "branches": None}
    found = report("cpu:skylake", counts | {"branch-misses": math.nan, "mystery": 1})
    assert {row.name: row.value for row in found.counts} == counts | {"branch-misses": None}
    assert {row.name: row.value for row in found.metrics if row.value} == {"std.clock_rate": 2, "std.ipc": 2}
    assert found.duration == 2 and told(found, "mystery")


def test_a_dict_may_name_core_types():
    counts = {"cpu_core/cycles/": 2, "cpu_atom/cycles/": 1, "cpu_core/instructions/": 6}
    found = report("cpu:alderlake", counts, "cycles")
    assert (values(found.counts), values(found.metrics)) == ([3], [3])


@pytest.mark.parametrize(
    ("counts", "error", "cause"),
    [
        ({}, pmuscan.InputError, "empty"),
        ({"cycles": -1}, pmuscan.InputError, "cycles is -1"),
        ({"cycles": 10**400}, pmuscan.InputError, "no count"),
        ({"cycels": 1}, pmuscan.InputError, "cycels"),
        ({"cycles": "5"}, TypeError, "a number or None"),
        ([("cycles", 5)], TypeError, "a dict"),
    ],
)
def test_a_dict_that_holds_no_counts_is_refused(counts, error, cause):
    with pytest.raises(error, match=cause):
        report("cpu:skylake", counts)
