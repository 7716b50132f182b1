"""`compare`, with --run on a scripted kernel, and with real commands for their output."""

import json
import signal

import pytest
from scripted_kernel import ScriptedKernel
from support import PROJECT, run, running_on

from pmuscan.live.syscall import Signal

OLD = PROJECT / "testdata/formats/report-unversioned.json"


class TimedCommands(ScriptedKernel):
    """`work N` lasts N ms, and any other command 1 ms."""

    def __init__(self, **settings):
        super().__init__("preset:intel-server", **settings)

    def fork(self, command, *more):
        self.lasts = int(command[1]) if command[0] == "work" else 1
        return super().fork(command, *more)

    def compare(self, *args):
        with running_on(self):
            result = run("compare", "--root", self.root, "--assume-live", *args)
        assert not self.files
        return result

    @property
    def lines(self):
        return [" ".join(command) for command, _ in self.commands]


def test_the_commands_take_turns_and_warm_ups_do_not_count():
    kernel = TimedCommands()
    kernel.rate = lambda attr, cpu: 5000 if len(kernel.commands) <= 2 else 1000
    result = kernel.compare("--json", "-e", "cycles", "-r", "2", "--warmup", "1", "--run", "work '100'", "work 103")
    assert kernel.lines[:7] == [*["work 100", "work 103"] * 3, "true"]
    elapsed, cycles = result.json["rows"]
    assert (elapsed["name"], elapsed["before"]) == ("elapsed", pytest.approx(0.1))
    assert cycles == {
        "name": "cycles", "pmu": None, "place": None, "unit": "", "before": 100_000, "after": 103_000,
        "change": 3, "low": 3, "high": 3, "verdict": "more",
    }  # fmt: skip
    assert (result.status, result.err, result.json["warnings"]) == (0, "", [])


def test_the_default_is_ten_runs_of_what_stat_counts():
    kernel = TimedCommands()
    names = [row["name"] for row in kernel.compare("--json", "--run", "work 5", "work 6").json["rows"]]
    assert kernel.lines.count("work 5") == kernel.lines.count("work 6") == 10
    assert {"elapsed", "task-clock", "instructions", "std.ipc"} <= set(names)


@pytest.mark.parametrize(
    ("gate", "status", "said"),
    [
        ("cycles=2%", 1, "cycles changed by +3%, which is above the gate of 2%"),
        ("cycles=3%", 0, ""),
        ("cycels=2%", 2, "names no row; did you mean cycles?"),
    ],
)
def test_gates_give_the_status_after_the_table(gate, status, said):
    result = TimedCommands().compare("-e", "cycles", "-r", "2", "--fail-above", gate, "--run", "work 100", "work 103")
    assert result.status == status and said in result.err and "more  cycles" in result.out


@pytest.mark.parametrize(("command", "warns"), [("work 3", True), ("work 5", False)])
def test_the_cost_of_starting_is_told_where_it_is_large(command, warns):
    result = TimedCommands().compare("-e", "cycles", "-r", "2", "--run", command, "work 50")
    assert ("cycles (33%)" in result.err) == bool(result.err) == warns


def test_an_interrupt_stops_the_runs_and_passes_no_gate():
    kernel = TimedCommands()
    kernel.at[45] = lambda: kernel.signals.append(Signal(signal.SIGINT, False))
    result = kernel.compare("-e", "cycles", "--fail-above", "cycles=2%", "--run", "work 10", "work 10")
    assert (result.status, result.out, len(kernel.commands)) == (130, "", 5)


def test_a_command_that_fails_stops_it_with_its_status_and_last_lines(capfd):
    if run("stat", "-e", "task-clock", "--", "true").status:
        pytest.skip("this kernel lets nothing be counted")
    result = run("compare", "-e", "task-clock", "--run", "echo hidden", "sh -c 'seq 30; echo why >&2; exit 1'")
    assert (result.status, result.out) == (2, "") and "ended with the status 1" in result.err
    assert [line.strip() for line in result.err.splitlines()[-10:]] == [*map(str, range(22, 31)), "why"]
    assert capfd.readouterr() == ("", "")


def test_a_pipe_is_not_taken_for_one_in_silence():
    assert "its | is only an argument" in TimedCommands().compare("-r", "2", "--run", "work 9 | wc", "work 9").err


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("--run", "work 1", "work 'open"), "cannot be split into words"),
        (("--run", "work 1", " "), "a command is empty"),
        (("-e", "cycels", "--run", "work 1", "work 1"), "did you mean cycles"),
        (("--fail-above", "cycles=2", "--run", "work 1", "work 1"), "such as instructions:u=2.5%"),
        (("work 1", "work 2"), "add --run"),
        ((OLD, OLD, "-r", "3"), "need --run"),
        ((OLD, OLD, "--json", "--markdown"), "choose one"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(args, cause):
    kernel = TimedCommands()
    result = kernel.compare(*args)
    assert (result.status, result.out, kernel.commands) == (2, "", []) and cause in result.err


def test_saved_reports_as_markdown_and_as_trees(tmp_path):
    assert (
        "| instructions:u | 3.537G | 3.537G | 0% | -86.7% to +86.7% | same |"
        in run("compare", OLD, OLD, "--markdown").out
    )
    assert run("compare", OLD, OLD, "--topdown").out.count("Top-down on") == 2
    (flat := tmp_path / "flat.json").write_text(json.dumps(json.loads(OLD.read_text()) | {"metrics": []}))
    assert "flat.json: has no top-down tree" in run("compare", OLD, flat, "--topdown").err


def test_help():
    assert "--fail-above NAME=PERCENT%" in run("compare", "--help").out


def test_a_gate_that_only_noise_lets_pass_says_so(tmp_path):
    slower = json.loads(OLD.read_text())
    slower["counts"][0]["value"] *= 1.05
    (tmp_path / "b.json").write_text(json.dumps(slower))
    result = run("compare", OLD, tmp_path / "b.json", "--fail-above", "task-clock=2%")
    assert result.status == 0 and "+5%, which is above the gate of 2%, but it passes" in result.err
