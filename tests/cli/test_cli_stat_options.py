"""The options that `stat` shares with perf, on a scripted kernel."""

import errno
import json
import os
import signal

import pytest
from scripted_kernel import CHILD, ScriptedKernel
from support import HYBRID, VM

from pmuscan.live.syscall import Signal

INTEL = "preset:intel-server"


def counted(kernel):
    return [event for event in kernel.log if event.task == CHILD]


def test_a_delay_skips_the_start_and_intervals_begin_after_it():
    reports = ScriptedKernel(INTEL).reports("-D", "30", "-I", "40", "-e", "cycles")
    assert [(round(r["time"], 6), r["counts"][0]["value"]) for r in reports] == [(0.04, 40_000), (0.07, 30_000)]


def test_a_command_that_ends_within_its_delay_has_no_count():
    (report,) = ScriptedKernel(INTEL).reports("-D", "500", "-e", "cycles")
    assert report["counts"][0]["value"] is None and "before its delay" in report["warnings"][0]


@pytest.mark.parametrize("kind", ["fifo", "fd"])
@pytest.mark.parametrize(("delay", "ms"), [("-1", 25 + 10), ("0", 45 + 10)])
def test_control_counts_only_the_phases_and_acknowledges_each_command(tmp_path, kind, delay, ms):
    paths = [tmp_path / name for name in ("ctl", "ack")]
    ctl, ack = (os.mkfifo(path) or os.open(path, os.O_RDWR) for path in paths)
    kernel = ScriptedKernel(INTEL)
    script = {20: b"enable\n", 44: b"dis", 45: b"able\0", 70: b"ping\nenable\n", 80: b"disable\nsnapshot\n"}
    kernel.at = {at: lambda words=words: os.write(ctl, words) for at, words in script.items()}
    control = f"fifo:{paths[0]},{paths[1]}" if kind == "fifo" else f"fd:{ctl},{ack}"
    (report,) = kernel.reports("-D", delay, "--control", control, "-e", "cycles")
    assert (report["counts"][0]["value"], report["duration"]) == (ms * 1000, pytest.approx(ms / 1000))
    assert os.read(ack, 100) == b"ack\n\0" * 6 and "'snapshot' did nothing" in report["warnings"][0]
    os.close(ctl), os.close(ack)


def test_a_timeout_ends_the_command_which_has_then_not_failed():
    kernel = ScriptedKernel(INTEL)
    result = kernel.stat("--timeout", "30", "-e", "cycles", "--json")
    assert json.loads(result.err)["counts"][0]["value"] == 30_000
    assert (result.status, kernel.killed) == (0, [signal.SIGTERM])


def test_the_command_outlives_the_last_interval():
    kernel = ScriptedKernel(INTEL)
    assert len(kernel.reports("-I", "20", "--interval-count", "2", "-e", "cycles")) == 2
    assert (kernel.ms, kernel.killed) == (100, [])


def test_pre_and_post_run_around_each_run_and_are_not_counted():
    kernel = ScriptedKernel(INTEL)
    assert kernel.values("-r", "2", "--pre", "make", "--post", "rm x", "-a", "-e", "cycles") == [3_200_000]
    assert [command[-1] for command, _ in kernel.commands] == ["make", "work", "rm x"] * 2


def test_a_pre_that_fails_stops_the_run():
    kernel = ScriptedKernel(INTEL, exit_code=3)
    result = kernel.stat("--pre", "make", "-e", "cycles")
    assert (result.status, len(kernel.commands)) == (2, 1) and "status 3" in result.err


def test_no_inherit():
    kernel = ScriptedKernel(HYBRID)
    kernel.counts("-i", "-e", "cpu_atom/cycles/,page-faults")
    assert not any(event.attr.inherit for event in counted(kernel))


@pytest.mark.parametrize(("option", "modes"), [("--all-user", (False, True)), ("--all-kernel", (True, False))])
def test_all_user_and_all_kernel_spare_what_names_its_mode_or_has_none(option, modes):
    kernel = ScriptedKernel(INTEL)
    (report,) = kernel.reports(option, "-e", "cycles,branches:uk,msr/tsc/", "-M", "std.ipc")
    found = {
        event.attr.config: (event.attr.exclude_user, event.attr.exclude_kernel)
        for event in counted(kernel)
        if event.pmu.kind == "core"
    }
    assert found == {0: modes, 0xC0: modes, 4: (False, False)}
    assert [row["value"] for row in report["counts"]] == [100_000] * 3 and report["metrics"][0]["value"] == 1


def test_cputype_keeps_one_core_type_and_what_names_the_other():
    kernel = ScriptedKernel(HYBRID, counters=12)
    (report,) = kernel.reports("--cputype", "core", "-e", "cycles,cpu_atom/branches/,topdown-retiring", "-M", "std.ipc")
    assert [event.pmu.name for event in counted(kernel) if event.pmu.kind == "core"].count("cpu_atom") == 1
    assert [row["pmu"] for row in report["metrics"]] == ["cpu_core"] and not report["counts"][0]["parts"]


def test_each_d_adds_the_cache_events_that_the_kernel_takes():
    kernel = ScriptedKernel(INTEL)
    kernel.lack("LLC-loads")
    (report,) = kernel.reports("-d", "-e", "cycles")
    names = ["cycles", "L1-dcache-loads", "L1-dcache-load-misses", "LLC-load-misses"]
    assert [row["name"] for row in report["counts"]] == names and "lacks LLC-loads" in report["warnings"][0]
    assert "dTLB-load-misses" in [row["name"] for row in kernel.counts("-dd")]


@pytest.mark.parametrize("held_seconds", [0, 0.02])
def test_null_gives_only_the_times_and_those_are_the_commands_own(held_seconds):
    (report,) = ScriptedKernel(INTEL, held_seconds=held_seconds).reports("-n")
    assert (report["counts"], report["duration"], report["user_time"]) == ([], pytest.approx(0.1), pytest.approx(0.075))


@pytest.mark.parametrize("root", [INTEL, VM])
def test_an_unsupported_event_is_skipped_on_request(root):
    kernel = ScriptedKernel(root)
    if root == INTEL:
        kernel.lack("branch-misses:u")
    rows = kernel.counts("--skip-unsupported", "-e", "{branch-misses:u,page-faults},branch-misses")
    assert [(row["name"], row["value"], row["supported"]) for row in rows] == [
        ("branch-misses:u", None, False),
        ("page-faults", 100_000, True),
        ("branch-misses", None, False),
    ]
    assert rows[0]["reason"]


def test_a_lack_of_permission_is_never_skipped():
    assert ScriptedKernel(INTEL, paranoid=3).stat("--skip-unsupported", "-e", "cycles").status == 2


def test_append_and_log_fd(tmp_path):
    path = tmp_path / "report"
    for _ in range(2):
        ScriptedKernel(INTEL).stat("--json", "--append", "-o", path)
    with open(path, "a") as file:
        ScriptedKernel(INTEL).stat("--json", "--log-fd", file.fileno(), "--append")
    assert [json.loads(line)["command"] for line in path.read_text().splitlines()] == [["work"]] * 3


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--filter", "pid > 1"), "--filter is perf's job"),
        (("--bpf-counters",), "--bpf-counters is perf's job"),
        (("record",), "`stat record` is perf's job"),
        (("--no-scale",), "use --no-multiplex"),
        (("-D", "-1"), "add --control"),
        (("--control", "pipe:x"), "fifo:CTL[,ACK] or fd:N[,M]"),
        (("--control", "fifo:/nowhere"), "mkfifo"),
        (("--control", "fd:987"), "fd 987"),
        (("--interval-count", "2"), "of -I"),
        (("--cputype", "atom"), "this machine has cpu"),
        (("--log-fd", "987"), "--log-fd 987"),
    ],
)
def test_what_is_not_taken_gets_one_line(args, words):
    kernel = ScriptedKernel(INTEL)
    result = kernel.stat(*args)
    assert result.status == 2 and words in result.err and len(result.err.splitlines()) == 1 and not kernel.commands


def test_ctrl_c_at_the_terminal_never_kills_the_command_but_a_second_signal_to_us_does():
    for from_terminal, killed in ((True, []), (False, [signal.SIGINT, signal.SIGTERM])):
        kernel = ScriptedKernel(INTEL)
        kernel.kill = lambda pid, number, kernel=kernel: kernel.killed.append(number)
        kernel.signals = [Signal(signal.SIGINT, from_terminal)] * 2
        assert kernel.values("-e", "cycles") == [100_000] and kernel.killed == killed


def test_a_full_disk_lets_the_command_finish():
    kernel = ScriptedKernel(INTEL)
    result = kernel.stat("-e", "cycles", "-I", "10", "-o", "/dev/full")
    assert (result.status, kernel.killed, kernel.ms) == (2, [], 100) and "/dev/full: no space" in result.err


def test_a_mean_keeps_its_fraction():
    kernel = ScriptedKernel(INTEL, lasts=1)
    kernel.rate = lambda attr, cpu: int(len(kernel.commands) == 1)
    (row,) = kernel.counts("-r", "3", "-e", "cycles")
    assert (row["value"], row["values"]) == (pytest.approx(1 / 3), [1, 0, 0])


@pytest.mark.parametrize(("code", "runs"), [(130, 3), (-signal.SIGINT, 1)])
def test_only_death_by_sigint_is_an_interruption(code, runs):
    assert ScriptedKernel(INTEL, exit_code=code).reports("-r", "3", "-e", "cycles")[0]["runs"] == runs


@pytest.mark.parametrize("spec", ["msr/tsc/", "{cycles,msr/tsc/}"])
def test_when_the_fallback_to_user_mode_fails_too_the_first_cause_is_given(spec):
    result = ScriptedKernel(INTEL, paranoid=2).stat("-e", spec)
    assert result.status == 2 and "perf_event_paranoid" in result.err and "without modifiers" not in result.err


def test_an_event_that_does_not_exist_is_not_blamed_on_privilege():
    kernel = ScriptedKernel(INTEL, paranoid=2, refuse=lambda attr, *_: attr.config == 0x10 and errno.ENOENT)
    assert "does not support this event" in kernel.stat("-e", "r10").err


def test_a_bare_stat_on_arm_takes_four_counters_and_its_rows_give_its_rate():
    kernel = ScriptedKernel("cpu:neoverse-n1", rate=lambda attr, cpu: attr.config or 1)
    (report,) = kernel.reports()
    *_, branches, misses = (row["value"] for row in report["counts"])
    rates = {row["name"]: row["value"] for row in report["metrics"]}
    assert rates["std.branch_miss_rate"] == pytest.approx(100 * misses / branches)
    assert sum(event.pmu.kind == "core" for event in counted(kernel)) == 4
