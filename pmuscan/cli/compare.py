"""pmuscan compare"""

import argparse
import contextlib
import os
import shlex
import sys
import tempfile
from collections.abc import Sequence

from pmuscan import limits
from pmuscan.cli.options import Parser, add_machine_options, add_selection_options, open_machine, whole_number
from pmuscan.cli.stat import number_of_runs
from pmuscan.count.request import Request
from pmuscan.count.runs import Runs
from pmuscan.count.targets import CommandError
from pmuscan.errors import InputError, PmuscanError, SpecError
from pmuscan.report.comparison import Comparison, compare
from pmuscan.report.comparison_text import failure_text, print_comparison
from pmuscan.report.difference import parse_gate
from pmuscan.report.reports import Report
from pmuscan.terminal import DIM, RED, draw_progress, emit, emit_json, error, warn

_RUNS = 10
_LAST_LINES, _LAST_BYTES = 10, 4096  # of a failed command's output
_SHELL_WORDS = frozenset(("|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1"))


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] BEFORE AFTER\n       %(prog)s [options] --run 'COMMAND' 'COMMAND'"
    add = parser.add_argument
    add("before", metavar="BEFORE", help="a report that `stat --json` saved; with --run, a command")
    add("after", metavar="AFTER", help="the same, after the change")
    add("--fail-above", metavar="NAME=PERCENT%", action="append", default=[], help="exit 1 if this row rose by more")
    add("--markdown", action="store_true", help="print a table for a pull request")

    add = (running := parser.add_argument_group("running two commands")).add_argument
    add("--run", action="store_true", help="run the two commands in turns, without a shell, and count them")
    add_selection_options(running)
    add("-r", "--repeat", type=number_of_runs, metavar="N", help=f"the runs of each command (default: {_RUNS})")
    add("--warmup", type=whole_number("a number of runs", 0, limits.REPEATS), metavar="N", help="uncounted runs first")
    add_machine_options(parser).add_argument("--assume-live", action="store_true", help="--root is this machine")
    parser.examples(
        "pmuscan compare --warmup 1 --run './old input' './new input'",
        "pmuscan compare --topdown --run ./old ./new",
        "pmuscan compare main.json branch.json --fail-above instructions:u=2%% --markdown",
    )


def run(args: argparse.Namespace) -> int:
    gates = list(map(parse_gate, args.fail_above))
    if args.json and args.markdown:
        raise PmuscanError("--json and --markdown are two forms of the output; choose one")
    comparison = _run_both(args) if args.run else _read_both(args)
    if comparison is None:
        return 2
    if args.json:
        emit_json(comparison.to_dict())
    elif args.markdown:
        sys.stdout.write(comparison.markdown())
    else:
        print_comparison(comparison.before, comparison.after, comparison.rows, sys.stdout)
    for warning in comparison.warnings:
        warn(warning)
    failures = [failure_text(row, percent) for name, percent in gates for row in comparison.above(name, percent)]
    for name, percent in gates:
        for row in comparison.rows:
            if row.name.lower() == name.lower() and row.verdict == "same" and (row.change or 0) > max(percent, 0):
                warn(f"{failure_text(row, percent)}, but it passes, as that may be noise; count more runs")
    sys.stdout.flush()
    for failure in failures:
        emit("pmuscan: ", (RED, "failed: "), failure, stream=sys.stderr)
    return 1 if failures else 0


def _read_both(args: argparse.Namespace) -> Comparison:
    if args.events or args.metrics or args.repeat or args.warmup:
        raise PmuscanError("-e, -M, -r and --warmup need --run; saved reports are compared whole")
    paths = args.before, args.after
    if missing := [path for path in paths if not os.path.lexists(path)]:
        raise InputError(missing[0], "no such file; to run it as a command, add --run")
    comparison = compare(*paths)
    for path, report in zip(paths, (comparison.before, comparison.after), strict=True):
        if args.topdown and not any(metric.level for metric in report.metrics):
            raise InputError(path, "has no top-down tree; `pmuscan stat --topdown --json` saves one")
    return comparison


def _run_both(args: argparse.Namespace) -> Comparison | None:
    """In turns, so that drift hits both alike. None if a command failed."""
    commands, repeats, warmups = (args.before, args.after), args.repeat or _RUNS, args.warmup or 0
    request = Request(args.events, args.metrics, args.topdown, assume_live=args.assume_live, repeats=repeats)
    index = open_machine(args).metric_index
    try:
        sides = [Runs(index, request, _words(command)) for command in commands]
    except SpecError as refusal:
        raise PmuscanError(str(refusal)) from None  # a refused spec's own status, 1, is here that of a gate
    turns = 2 * (warmups + repeats)
    try:
        for turn in range(turns):
            side, number = sides[turn % 2], turn // 2 - warmups
            draw_progress("warming up" if number < 0 else f"run {number + 1} of {repeats}", turn / turns)
            last_lines = _once(side, keep=number >= 0)
            if side.was_interrupted:
                raise KeyboardInterrupt
            if side.status:
                break
    finally:
        draw_progress("")
    if side.status:
        error(f"'{commands[turn % 2]}' ended with the status {side.status}, so nothing is compared")
        for line in last_lines:
            emit("  ", (DIM, line.expandtabs()), stream=sys.stderr)
        return None
    return compare(
        *(one.report() for one in sides), startup=_startup(Runs(index, request._replace(repeats=1), ["true"]))
    )


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as problem:
        raise PmuscanError(f"the command '{command}' cannot be split into words: {str(problem).lower()}") from None
    if not words:
        raise PmuscanError("a command is empty")
    if signs := [word for word in command.split() if word in _SHELL_WORDS and word in words]:
        warn(f"no shell runs '{command}', so its {signs[0]} is only an argument; write sh -c '...' to have one")
    return words


def _once(runs: Runs, *, keep: bool) -> Sequence[str]:
    """One run with its output hidden. Gives the last lines of that."""
    with tempfile.TemporaryFile() as output:
        runs.once(output.fileno(), keep=keep)
        output.seek(max(output.seek(0, os.SEEK_END) - _LAST_BYTES, 0))
        return output.read().decode(errors="replace").splitlines()[-_LAST_LINES:]


def _startup(runs: Runs) -> Report | None:
    """What a command that does nothing counts. A bare container may have none."""
    with contextlib.suppress(CommandError):
        _once(runs, keep=False)
        _once(runs, keep=True)
        return runs.report()
    return None
