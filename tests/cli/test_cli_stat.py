"""`stat` on a scripted kernel: targets, refusals, metrics and the forms of its report."""

import csv
import errno
import io
import json
import signal

import pytest
from scripted_kernel import CHILD, ScriptedKernel
from support import HYBRID, VM, run, write_files

from pmuscan.live.syscall import Signal

INTEL = "preset:intel-server"
SOFTWARE = ["task-clock", "context-switches", "cpu-migrations", "page-faults"]


def instructions_twice_the_cycles(attr, cpu):
    return 2000 if attr.config & 0xFFFF in (1, 0xC0, 0x100) else 1000


def test_the_defaults_are_what_the_kernel_accepts_with_the_cheap_metrics():
    kernel = ScriptedKernel(INTEL, rate=instructions_twice_the_cycles)
    kernel.lack("branch-misses")
    (report,) = kernel.reports()
    assert [row["name"] for row in report["counts"]] == [*SOFTWARE, "cycles", "instructions", "branches"]
    metrics = {row["name"]: row["value"] for row in report["metrics"]}
    assert metrics["std.ipc"] == 2 and "std.branch_miss_rate" not in metrics and not report["warnings"]


def test_a_machine_without_a_pmu_gets_the_software_events_and_one_line():
    result = ScriptedKernel(VM).stat("--json", "-o", "-")
    assert [row["name"] for row in result.json["counts"]] == SOFTWARE
    assert len(result.err.splitlines()) == 1 and "hypervisor" in result.err


def test_paranoid_2_falls_back_to_user_mode_and_says_so():
    result = ScriptedKernel(INTEL, paranoid=2).stat("--json", "-o", "-", "-e", "cycles,cpu/event=0x10/,faults:u,cs")
    rows = [(row["name"], row["value"]) for row in result.json["counts"]]
    assert rows == [("cycles:u", 100_000), ("cpu/event=0x10/u", 100_000), ("faults:u", 100_000), ("cs:u", None)]
    assert "perf_event_paranoid is 2" in result.err and "only in the kernel" in result.json["counts"][-1]["reason"]


def test_metrics_survive_the_fallback():
    (report,) = ScriptedKernel(INTEL, paranoid=2, rate=instructions_twice_the_cycles).reports("-M", "std.ipc")
    assert [row["value"] for row in report["metrics"]] == [2] and not report["counts"]


@pytest.mark.parametrize(
    ("root", "settings", "args", "words"),
    [
        (INTEL, {"paranoid": 3}, ["-e", "cycles"], "cycles cannot be counted: perf_event_paranoid"),
        (INTEL, {"paranoid": 3}, [], "Remedy: run as root"),
        (INTEL, {"paranoid": 3}, ["-M", "std.ipc"], "std.ipc cannot be counted: perf_event_paranoid"),
        (INTEL, {"paranoid": 2}, ["-e", "cycles:k"], "cycles:k cannot be counted"),
        (INTEL, {"paranoid": 2}, ["-a", "-e", "cycles"], "counting whole CPUs needs 0 or less"),
        (INTEL, {"refuse": lambda a, *_: a.config == 0x10 and errno.ENOENT}, ["-e", "{cycles,r10}"], "r10 cannot be"),
        (INTEL, {"refuse": lambda a, _, cpu: cpu == 9 and errno.EBUSY}, ["-a", "-e", "cycles"], "exclusively"),
        (INTEL, {"limits": (50, 60)}, ["-a", "-e", "{cycles,instructions}"], "needs 67 file descriptors"),
        (INTEL, {}, ["-e", "cycels"], "did you mean cycles"),
        (INTEL, {}, ["-C", "99"], "CPU 99 is offline or absent"),
        (INTEL, {}, ["-C", "x"], "expected a CPU list"),
        (INTEL, {}, ["-p", "77"], "no process 77"),
        (INTEL, {}, ["-p", "0"], "expected an id"),
        (INTEL, {}, ["-a", "-p", "1"], "not both"),
        (INTEL, {}, ["--per-core"], "-a or -C"),
        (INTEL, {}, ["-I", "10", "-r", "2"], "-I cannot be used with -r"),
        (INTEL, {}, ["-I", "nan"], "expected milliseconds"),
        (INTEL, {}, ["--json", "--csv"], "exclude each other"),
        (INTEL, {}, ["-o", "/nowhere/report"], "/nowhere/report"),
        (HYBRID, {}, ["-C", "0", "-e", "cpu_atom/cycles/"], "none of the CPUs that can count it"),
        (VM, {}, ["-e", "cycles"], "hypervisor gives it no PMU"),
        (INTEL, {}, ["-e", "sched:sched_switch"], "Remedy: mount -t tracefs"),
        (VM, {}, ["-M", "std.ipc"], "std.ipc cannot be counted"),
    ],
)
def test_a_refusal_comes_before_the_command_runs(root, settings, args, words):
    kernel = ScriptedKernel(root, **settings)
    result = kernel.stat(*args)
    assert result.status == 2 and words in result.err and not kernel.commands


def test_another_root_needs_assume_live():
    result = run("stat", "--root", INTEL, "--", "true")
    assert result.status == 2 and "--assume-live" in result.err


def test_the_soft_limit_is_raised_and_the_command_keeps_its_own():
    kernel = ScriptedKernel(INTEL, limits=(20, 4096))
    assert kernel.values("-a", "-r", "2", "-e", "{cycles,instructions}") == [3_200_000] * 2
    assert 67 <= kernel.limits[0] < 4096 and [limits for _, limits in kernel.commands] == [(20, 4096)] * 2


@pytest.mark.parametrize(
    ("settings", "status"),
    [({"exit_code": 7}, 7), ({"exit_code": -9}, 137), ({"exec_error": errno.ENOENT}, 127), ({"exec_error": 13}, 126)],
)
def test_the_status_is_the_command_s(settings, status):
    assert ScriptedKernel(INTEL, **settings).stat("-e", "cycles").status == status


@pytest.mark.parametrize(("from_terminal", "passed_on"), [(True, []), (False, [signal.SIGINT])])
def test_an_interrupt_reaches_the_command_once_and_ends_the_repeats(from_terminal, passed_on):
    kernel = ScriptedKernel(INTEL)
    kernel.at = {230: lambda: kernel.signals.append(Signal(signal.SIGINT, from_terminal))}
    (report,) = kernel.reports("-r", "9", "-e", "cycles")
    assert kernel.killed == passed_on and (report["runs"], report["counts"][0]["value"]) == (2, 100_000)
    assert "interrupted after 2" in report["warnings"][0]


def test_with_no_command_it_counts_every_cpu_until_ctrl_c():
    kernel = ScriptedKernel(INTEL)
    kernel.at = {30: lambda: kernel.signals.append(Signal(signal.SIGINT, True))}
    assert kernel.values("-e", "cycles,system_time", command=()) == [32 * 30_000, 32 * 7_500_000]


@pytest.mark.parametrize(("option", "threads"), [("-p", {50, 51, 52}), ("-t", {50})])
def test_running_tasks_are_counted_until_they_end(option, threads):
    kernel = ScriptedKernel(INTEL, tasks={50: [50, 51, 52]})
    kernel.at = {100: kernel.tasks.clear}
    assert kernel.values(option, "50", "-e", "cycles", command=()) == [100_000 * len(threads)]
    assert {event.task for event in kernel.log if event.task} == threads


def test_threads_that_start_or_end_while_we_attach_are_neither_lost_nor_doubled():
    kernel = ScriptedKernel(INTEL, tasks={50: [50, 51]})

    def refuse(attr, task, cpu):
        if task == 51:
            kernel.tasks[50] = [50, 52]
            return errno.ESRCH
        return 0

    kernel.refuse = refuse
    assert kernel.values("-p", "50", "-e", "cycles") == [200_000]
    assert CHILD not in {event.task for event in kernel.log}


def test_another_user_s_process_is_refused_with_its_cause():
    kernel = ScriptedKernel(INTEL, tasks={50: [50]}, refuse=lambda attr, task, cpu: task == 50 and errno.EACCES)
    assert "another user's" in kernel.stat("-p", "50", "-e", "cycles").err


def test_metrics_are_given_for_each_place_and_interval():
    kernel = ScriptedKernel(INTEL)
    kernel.rate = lambda attr, cpu: instructions_twice_the_cycles(attr, cpu) ** (1 + (cpu > 15 and kernel.ms >= 50))
    reports = kernel.reports("-a", "--per-socket", "-I", "50", "-M", "std.ipc")
    rows = [[(row["place"], row["value"]) for row in report["metrics"]] for report in reports]
    assert rows == [[("S0", 2), ("S1", 2)], [("S0", 2), ("S1", 4)]]


def test_a_metric_whose_event_is_refused_has_no_value_beside_the_others():
    (report,) = ScriptedKernel(INTEL, paranoid=1).reports("-M", "std.ipc,std.package_power")
    assert {row["name"]: row["value"] for row in report["metrics"]} == {"std.ipc": 1, "std.package_power": None}
    assert any("std.package_power cannot be counted" in warning for warning in report["warnings"])


def test_fewer_counters_than_the_model_has_still_keep_each_metric_in_one_group(tmp_path):
    def formula(first):
        return " + ".join(f"cpu@event\\={code:#x}@" for code in range(first, first + 3))

    table = [{"MetricName": f"m{first}", "MetricGroup": "mine", "MetricExpr": formula(first)} for first in (16, 19)]
    catalog = write_files(tmp_path, {"table.json": table}) / "table.json"
    (report,) = ScriptedKernel(INTEL).reports("--catalog", catalog, "-M", "mine")
    assert [row["value"] for row in report["metrics"]] == [300_000] * 2 and not report["warnings"]


def test_csv_has_one_header_and_keeps_names_as_text(tmp_path):
    args = "--csv", "-I", "50", "-e", "cpu/event=0x10,umask=1/,cycles/name='=1+1'/", "-M", "std.ipc"
    ScriptedKernel(INTEL).stat(*args, "-o", tmp_path / "report.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "report.csv").read_text())))
    each = [("count", "cpu/event=0x10,umask=1/", "50000"), ("count", "'=1+1", "50000"), ("metric", "std.ipc", "1.0")]
    assert [(row["kind"], row["name"], row["value"]) for row in rows] == each * 2


def test_a_full_disk_is_named():
    result = ScriptedKernel(INTEL).stat("-e", "cycles", "-o", "/dev/full")
    assert result.status == 2 and "/dev/full: no space" in result.err


def test_json_on_stderr_is_alone_there():
    result = ScriptedKernel(VM).stat("--json")
    assert not result.out and "hypervisor" in json.loads(result.err)["warnings"][0]


def test_what_is_only_for_sampling_is_not_opened():
    kernel = ScriptedKernel(INTEL)
    kernel.values("-e", "{cycles/period=1000/,instructions/freq=99/}:S,branches/period=5000/p")
    attrs = [event.attr for event in kernel.log if event.task == CHILD]
    assert [(a.sample_type, a.freq, a.sample_period) for a in attrs] == [(0, False, 0), (0, False, 0), (0, False, 5000)]


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        (("-e", "std.ipc"), "std.ipc is a metric, not an event"),
        (("-M", "cycles"), "it is an event, which -e takes"),
        (("-M", "ipc"), "did you mean std.ipc?"),
        (("-M", "TopdownL1"), "pmuscan catalog fetch"),
        (("-A",), "add -a or -C"),
    ],
)
def test_a_mistaken_choice_gets_a_hint(args, hint):
    result = ScriptedKernel(INTEL).stat(*args)
    assert result.status == 2 and hint in result.err


def test_waiting_for_a_process_does_not_list_its_threads_again():
    kernel = ScriptedKernel(INTEL, tasks={50: [50, 51, 52]})
    kernel.at = {10: lambda: setattr(kernel, "threads", None), 300: kernel.tasks.clear}
    assert kernel.values("-p", "50", "-e", "cycles", command=()) == [900_000]
