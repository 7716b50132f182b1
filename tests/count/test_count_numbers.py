"""The numbers that `stat` gives, on a scripted kernel."""

import collections
import json

import pytest
from scripted_kernel import CHILD, ScriptedKernel
from support import HYBRID, SERVER, copy_tree, write_files

INTEL = "preset:intel-server"  # two sockets of CPUs 0-15 and 16-31, whose threads are neighbours


def raw(count, pmu="cpu"):
    return ",".join(f"{pmu}/event={0x10 + number:#x}/" for number in range(count))


def described(tmp_path, text):
    (tmp_path / "machine.yaml").write_text(text)
    return tmp_path / "machine.yaml"


def test_a_command_is_counted_from_its_exec_with_its_children():
    kernel = ScriptedKernel(INTEL)
    assert kernel.values("-e", "{instructions,cycles},page-faults") == [100_000] * 3
    counted = [event for event in kernel.log if event.task == CHILD]
    assert all(event.attr.inherit and event.cpu == -1 for event in counted)
    assert [(e.attr.disabled, e.attr.enable_on_exec) for e in counted] == [(True, True), (False, False), (True, True)]


def test_rows_are_in_the_order_asked_and_have_their_group_s_modes():
    spec = "page-faults,duration_time,{cycles,cycles/name=mine/}:u,topdown-retiring,cycles"
    names = [row["name"] for row in ScriptedKernel(INTEL).counts("-e", spec, "-e", "cycles")]
    assert names == ["page-faults", "duration_time", "cycles:u", "mine", "topdown-retiring", "cycles", "cycles"]


def test_multiplexed_events_are_scaled_and_show_their_share():
    rows = ScriptedKernel(INTEL).counts("-e", f"{{{raw(4)}}},{{cycles,instructions,branches}}")
    assert [(row["value"], row["running"]) for row in rows] == [(100_000, 0.5)] * 7


def test_each_cpu_is_scaled_by_its_own_times():
    kernel = ScriptedKernel(INTEL, counters=2, rate=lambda attr, cpu: (1000, 10)[cpu])
    rival = "{cpu/event=0x10,cpu=0/,cpu/event=0x11,cpu=0/}"
    first, *_ = kernel.counts("-C", "0,1", "-e", f"{{cycles,instructions}},{rival}")
    assert (first["value"], first["running"]) == (101_000, 0.75)  # scaling the sum would give 68,000


def test_an_interval_is_scaled_by_its_own_times():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {60: lambda: setattr(kernel, "held", 4), 75: lambda: setattr(kernel, "held", 0)}
    reports = kernel.reports("-e", "cycles", "-I", "50")
    assert [(r["counts"][0]["value"], r["counts"][0]["running"]) for r in reports] == [(50_000, 1), (50_000, 0.7)]


def test_intervals_add_up_to_the_whole():
    reports = ScriptedKernel(INTEL).reports("-e", "cycles,user_time,duration_time", "-I", "30")
    assert [report["time"] for report in reports] == pytest.approx([0.03, 0.06, 0.09, 0.1])
    sums = [sum(report["counts"][at]["value"] for report in reports) for at in range(3)]
    assert sums == [100_000, 75_000_000, 100_000_000]


def test_an_event_that_never_ran_has_no_value_and_a_reason():
    rows = ScriptedKernel(INTEL, rotates=False).counts("-e", f"{{{raw(4)}}},{{cycles,instructions}}")
    assert [row["value"] for row in rows] == [100_000] * 4 + [None] * 2
    assert "never got a counter" in rows[-1]["reason"] and rows[-1]["running"] == 0


def test_a_sum_that_lacks_a_cpu_is_warned_of():
    kernel = ScriptedKernel(INTEL, counters=2, rotates=False)
    (report,) = kernel.reports("-C", "0,1", "-e", "{cpu/event=0x10,cpu=0/,cpu/event=0x11,cpu=0/},cycles")
    assert report["counts"][-1]["value"] == 100_000 and "cycles is too low" in report["warnings"][0]


def test_a_pinned_event_without_a_counter_has_no_value():
    (report,) = ScriptedKernel(INTEL, counters=1).reports("-e", "cycles:D,instructions:D")
    assert [row["value"] for row in report["counts"]] == [100_000, None]
    assert "pinned" in report["counts"][1]["reason"] and "instructions:D is pinned" in report["warnings"][0]


def hybrid(**settings):
    """18 ms on an E-core at one a millisecond, then 82 ms on a P-core at two."""
    kernel = ScriptedKernel(HYBRID, cpu=4, rate=lambda attr, cpu: 1 if cpu >= 4 else 2, **settings)
    kernel.at = {18: lambda: setattr(kernel, "cpu", 0)}
    return kernel


def test_time_on_the_other_core_type_is_not_multiplexing():
    (row,) = hybrid().counts("-e", "instructions")
    assert (row["value"], row["running"]) == (182, 1)
    assert {part["pmu"]: part["value"] for part in row["parts"]} == {"cpu_atom": 18, "cpu_core": 164}


def test_an_event_of_one_core_type_is_not_scaled_up():
    (row,) = hybrid().counts("-e", "cpu_atom/instructions/")
    assert (row["value"], row["running"]) == (18, 1)


def test_multiplexing_on_one_core_type_scales_only_that_type():
    row, *_ = hybrid(counters=2).counts("-e", f"{{instructions,cycles}},{{{raw(2, 'cpu_core')}}}")
    parts = {part["pmu"]: (part["value"], part["running"]) for part in row["parts"]}
    assert row["value"] == 182 and parts == {"cpu_atom": (18, 1), "cpu_core": (164, pytest.approx(0.5))}


def test_a_core_type_that_the_task_never_saw_has_no_value():
    (report,) = ScriptedKernel(HYBRID).reports("-e", "cycles")
    atom = next(part for part in report["counts"][0]["parts"] if part["pmu"] == "cpu_atom")
    assert report["counts"][0]["value"] == 100_000 and not report["warnings"]
    assert atom["value"] is None and "did not run on the CPUs 4-7" in atom["reason"]


def test_a_task_s_event_on_some_cpus_counts_only_there():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {30: lambda: setattr(kernel, "cpu", 1), 40: lambda: setattr(kernel, "cpu", 5)}
    (row,) = kernel.counts("-e", "cpu/event=0x10,cpu=0-1/")
    assert (row["value"], row["running"]) == (40_000, 1)


def test_a_core_type_that_refuses_an_event_is_left_out_with_a_warning():
    kernel = hybrid()
    kernel.lack("cpu_atom/instructions/")
    (report,) = kernel.reports("-e", "instructions")
    assert report["counts"][0]["value"] == 164 and "left out on cpu_atom" in report["warnings"][0]


def test_uncore_events_open_on_their_cpumask_and_add_up_with_their_scale():
    kernel = ScriptedKernel(INTEL)
    events = kernel.machine.encode("uncore_imc/cas_count_read/")
    rows = kernel.counts("-a", "--per-socket", "-e", "uncore_imc/cas_count_read/")
    each = pytest.approx(100_000 * len(events) * events[0].scale)
    assert [(row["place"], row["value"], row["unit"]) for row in rows] == [("S0", each, "MiB"), ("S1", each, "MiB")]
    assert len(events) > 1 and {event.cpu for event in kernel.log} == {0, 16}


@pytest.mark.parametrize(
    ("target", "cpus", "words"), [((), {0, 16}, "cannot follow a task"), (("-C", "19"), {16}, "19")]
)
def test_uncore_events_say_that_they_count_more_than_the_target(target, cpus, words):
    kernel = ScriptedKernel(INTEL)
    (report,) = kernel.reports(*target, "-e", "power/energy-pkg/")
    assert {event.cpu for event in kernel.log} == cpus and words in report["warnings"][0]
    assert report["counts"][0]["value"] == pytest.approx(100_000 * len(cpus) * 2**-32)


BOX = """
extends: preset:intel-server
pmus:
  box:
    cpumask: 0,2,16,18
    formats: {event: "config:0-7"}
    events:
      shared: {terms: event=1, per-pkg: true}
      level: {terms: event=2, snapshot: true}
"""


def test_a_per_package_event_counts_once_for_each_socket(tmp_path):
    assert ScriptedKernel(described(tmp_path, BOX)).values("-a", "-e", "{box/shared/,box/event=3/}") == [2e5, 4e5]


def test_a_per_package_event_counts_once_for_each_die(tmp_path):
    dies = "files: {sys/devices/system/cpu/cpu2/topology/die_id: 1}"
    assert ScriptedKernel(described(tmp_path, BOX + dies)).values("-a", "-e", "box/shared/") == [300_000]


def test_a_snapshot_event_is_a_level(tmp_path):
    reports = ScriptedKernel(described(tmp_path, BOX)).reports("-C", "0", "-I", "50", "-e", "box/level/,box/event=3/")
    assert [[row["value"] for row in report["counts"]] for report in reports] == [[50_000, 50_000], [100_000, 50_000]]


@pytest.mark.parametrize(
    ("option", "wanted"),
    [
        ("--per-socket", {"S0": 3, "S1": 1}),
        ("--per-core", {"S0-D0-C0": 2, "S0-D0-C5": 1, "S1-D0-C0": 1}),
        ("-A", {"CPU0": 1, "CPU1": 1, "CPU10": 1, "CPU16": 1}),
    ],
)
def test_places_are_spelt_as_perf_does(option, wanted):
    rows = ScriptedKernel(INTEL).counts("-C", "0-1,10", "-C", "16", option, "-e", "cycles")
    assert [(row["place"], row["value"] / 100_000) for row in rows] == list(wanted.items())


def test_there_is_one_read_for_each_group_and_cpu():
    kernel = ScriptedKernel(INTEL)
    kernel.counts("-a", "-e", "{cycles,instructions,branches},page-faults")
    assert kernel.reads == 2 * 32


@pytest.mark.parametrize("spec", ["{cycles,instructions}", "cycles"])
@pytest.mark.parametrize(("back", "counted"), [(80, 20 + 100), (21, 20 + 150), (None, 20)])
def test_a_cpu_that_goes_offline_is_reported_and_reopened(tmp_path, spec, back, counted):
    kernel = ScriptedKernel(copy_tree(SERVER, tmp_path / "machine"), lasts=200)
    kernel.at = {20: lambda: kernel.set_online(1, False), back: lambda: kernel.set_online(1, True)}
    (report,) = kernel.reports("-C", "0-1", "-A", "-e", spec)
    assert {(row["place"], row["value"]) for row in report["counts"]} == {("CPU0", 200_000), ("CPU1", counted * 1000)}
    assert "CPU 1 went offline" in report["warnings"][0]


def test_only_the_intervals_of_an_outage_tell_of_it(tmp_path):
    kernel = ScriptedKernel(copy_tree(SERVER, tmp_path / "machine"), lasts=200)
    kernel.at = {20: lambda: kernel.set_online(1, False), 120: lambda: kernel.set_online(1, True)}
    reports = kernel.reports("-C", "1", "-I", "50", "-e", "cycles")
    assert [report["counts"][0]["value"] for report in reports] == [20_000, None, None, 50_000]
    assert [bool(report["warnings"]) for report in reports] == [True, True, True, False]
    assert reports[1]["counts"][0]["reason"] == "its CPU was offline"


def test_repeats_give_the_mean_and_the_standard_deviation():
    kernel = ScriptedKernel(INTEL)
    kernel.rate = lambda attr, cpu: 10 * len(kernel.commands)
    (report,) = kernel.reports("-r", "3", "-e", "cycles")
    assert (report["runs"], report["counts"][0]["value"], report["counts"][0]["spread"]) == (3, 2000, 1000)


def test_no_multiplex_runs_the_command_once_for_each_set_that_fits():
    kernel = ScriptedKernel(INTEL)
    rows = kernel.counts("--no-multiplex", "-e", f"{raw(10)},page-faults")
    assert [(row["value"], row["running"]) for row in rows] == [(100_000, 1)] * 11
    assert len(kernel.commands) == 3


def test_no_multiplex_says_when_another_program_got_in_the_way():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {50: lambda: setattr(kernel, "held", 4)}
    assert "scaled all the same" in kernel.reports("--no-multiplex", "-e", "cycles")[0]["warnings"][0]


def test_a_group_that_the_model_doubts_stays_whole_if_the_kernel_runs_it():
    kernel = ScriptedKernel(INTEL, counters=12)
    (report,) = kernel.reports("--no-multiplex", "-e", f"{{{raw(12)}}}")
    assert not report["warnings"] and len(kernel.commands) == 1


@pytest.mark.parametrize(("events", "held", "pinned"), [(6, 0, ""), (4, 1, ""), (4, 0, ",cycles:D")])
def test_a_group_that_is_too_large_or_can_never_run_is_split(events, held, pinned):
    (report,) = ScriptedKernel(INTEL, held=held).reports("-e", f"{{{raw(events)}}}{pinned}")
    assert [row["value"] for row in report["counts"][:events]] == [100_000] * events
    assert "group" in report["warnings"][0] and "split in 2" in report["warnings"][0]


def test_an_event_that_the_core_lacks_and_that_reads_zero_has_no_value(tmp_path):
    root = copy_tree(SERVER, tmp_path / "machine")
    (row,) = ScriptedKernel(root, rate=lambda *_: 0).counts("-e", "stalled-cycles-backend")
    assert row["value"] is None and row["reason"]
    assert ScriptedKernel(root).values("-e", "stalled-cycles-backend") == [100_000]


def test_a_run_on_the_other_core_type_adds_zero_to_this_type_s_mean():
    kernel = ScriptedKernel(HYBRID)
    kernel.at = {100: lambda: setattr(kernel, "cpu", 4)}
    (row,) = kernel.counts("-r", "2", "-e", "cycles")
    assert row["value"] == 100_000 and [part["value"] for part in row["parts"]] == [50_000, 50_000]


def test_a_run_in_which_the_event_got_no_turn_is_left_out_of_the_mean():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {100: lambda: setattr(kernel, "held", 4)}
    assert kernel.values("-r", "2", "-e", "cycles") == [100_000]


def test_of_several_runs_the_first_status_that_is_not_0_comes_back():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {150 + 100 * at: lambda code=code: setattr(kernel, "exit_code", code) for at, code in enumerate((3, 5))}
    assert kernel.stat("-r", "3", "-e", "cycles").status == 3


def test_the_watchdog_s_counter_is_added_back_in_a_second_plan(tmp_path):
    """Of five counters the watchdog holds one. A plan for four, less the watchdog's, would break up each metric."""
    formulas = [" + ".join(f"cpu@event\\={first + at:#x}@" for at in range(size)) for first, size in [(16, 1), (32, 4)]]
    table = [{"MetricName": f"m{at}", "MetricGroup": "mine", "MetricExpr": text} for at, text in enumerate(formulas)]
    catalog = write_files(tmp_path, {"table.json": table}) / "table.json"
    root = described(tmp_path, "extends: preset:amd-server\nsysctl: {nmi_watchdog: 1}")
    kernel = ScriptedKernel(root, counters=5, held=1)
    (report,) = kernel.reports("--catalog", catalog, "-M", "mine")
    sizes = collections.Counter(event.leader for event in kernel.log if event.task == CHILD)
    assert sorted(sizes.values()) == [1, 4] and not report["warnings"]


def test_cores_whose_ids_start_anew_in_each_cluster_have_a_row_each(tmp_path):
    ids = {f"cpu{cpu}/topology/cluster_id": cpu // 2 for cpu in range(4)}
    ids |= {f"cpu{cpu}/topology/core_id": cpu % 2 for cpu in range(4)}
    files = json.dumps({f"sys/devices/system/cpu/{path}": number for path, number in ids.items()})
    kernel = ScriptedKernel(described(tmp_path, f"extends: cpu:cortex-a76\nfiles: {files}"))
    rows = kernel.counts("-a", "--per-core", "-e", "cycles")
    assert [row["place"] for row in rows] == [f"S0-D0-CLS{cluster}-C{core}" for cluster in (0, 1) for core in (0, 1)]


def test_groups_that_take_turns_on_one_core_type_are_scaled_by_the_clocks():
    """Half of the time is on the other type, which the kernel has mostly left out of the enabled time already."""
    kernel = ScriptedKernel(HYBRID, counters=2, lasts=200)
    kernel.at = {100: lambda: setattr(kernel, "cpu", 4)}
    rows = kernel.counts("-e", ",".join(f"{{cpu_core/event={n}/,cpu_core/event={n + 1}/}}" for n in (16, 18)))
    assert [(row["value"], row["running"]) for row in rows] == [(100_000, 0.5)] * 4
