"""pmuscan stat"""

import argparse
import contextlib
import math
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from typing import TextIO, cast

from pmuscan import limits
from pmuscan.cli.options import (
    Options,
    Parser,
    add_machine_options,
    add_selection_options,
    open_machine,
    protect_inputs,
    whole_number,
)
from pmuscan.cli.report_printer import ReportPrinter, add_report_options, check_report_options, wants_perfs_rows
from pmuscan.count.request import Request
from pmuscan.count.runs import Runs
from pmuscan.count.targets import CommandError
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.terminal import error, reader_left

_DEEPEST = 6  # of any vendor's top-down levels
_level = whole_number("a level", 0, _DEEPEST)
_descriptor = whole_number("a descriptor", 1, 1 << 30)
number_of_runs = whole_number("a number of runs", 1, limits.REPEATS)
# Options of `perf stat` that change nothing here, as pmuscan works that way anyhow.
_IMPLIED = ("--scale", "--hybrid-merge", "--metric-no-threshold", "--affinity", "--no-affinity", "--no-csv-summary")
_PERFS_JOB = "is perf's job; run `perf stat` for it, and `pmuscan evaluate` on what that prints"
_REFUSED = {
    **dict.fromkeys(("--filter", "--bpf-counters", "-b", "--bpf-prog", "--bpf-attr-map", "--iostat"), _PERFS_JOB),
    **dict.fromkeys(("--record-tpebs", "--tpebs-mode", "--per-cache", "--per-cluster"), _PERFS_JOB),
    **dict.fromkeys(("-T", "--transaction"), "is not taken; name the events with -e, as `pmuscan list tx` shows them"),
    **dict.fromkeys(("-v", "--verbose"), "is not taken; `pmuscan encode` shows the attrs, and `doctor` the refusals"),
    **dict.fromkeys(("-S", "--sync"), "is not taken; use --pre sync"),
    **dict.fromkeys(("--metric-no-group", "--metric-no-merge"), "is not taken; write your own groups with -e"),
    "--smi-cost": "is not taken; use -e msr/smi/,msr/aperf/,cycles",
    "--pfm-events": "is not taken; -e takes libpfm4's names",
    "--metric-only": "is not taken; -M with no -e prints only metrics, and --csv gives them as rows",
    "--no-scale": "is not taken; use --no-multiplex, with which no count is scaled",
    "--summary": "is not taken; the intervals add up to the whole, which a run without -I gives",
    "--table": "is not taken; with -r, --json gives each run's values",
    "--interval-clear": "is not taken; use -I alone, which prints one row for each interval",
    "--hide-zero-events": "is not taken; filter the rows of --csv",
    "--percore-show-thread": "is not taken; use --per-core or -A",
    "--quiet": "is not taken; use -o /dev/null",
}


class _Refused(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: object, value: object, option: str | None = None
    ) -> None:
        raise PmuscanError(f"perf's option {option} {_REFUSED[option or '']}")


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] [--] [COMMAND...]"
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="count it and its children; else until Ctrl-C")
    add(*_IMPLIED, action="store_true", help=argparse.SUPPRESS)
    add(*_REFUSED, action=_Refused, nargs="?", help=argparse.SUPPRESS)

    add_selection_options(what := parser.add_argument_group("what to count"))
    add = what.add_argument
    add("--td-level", type=_level, metavar="N", help="the level of --topdown; 0 is the deepest")
    add("-d", "--detailed", action="count", default=0, help="add cache events; up to three times")
    add("-n", "--null", action="store_true", help="no events, only the times")
    add("--cputype", "--pmu-filter", metavar="TYPE", help="only this core type, such as core or atom")
    add("--skip-unsupported", action="store_true", help="give an event that this machine lacks a row with no value")
    add = what.add_mutually_exclusive_group().add_argument
    add("--all-user", dest="mode", action="store_const", const="u", help="user mode alone, where an event names none")
    add("--all-kernel", dest="mode", action="store_const", const="k", help="likewise, the kernel alone")

    add = (whom := parser.add_argument_group("whom to count")).add_argument
    add("-a", "--all-cpus", action="store_true", help="every CPU")
    add("-p", "--pid", action="extend", type=_ids, default=[], metavar="PIDS", help="running processes")
    add("-t", "--tid", action="extend", type=_ids, default=[], metavar="TIDS", help="running threads")
    add_place_options(whom, parser.add_argument_group("rows for each place"), "thread")
    add("-i", "--no-inherit", action="store_true", help="not the threads and processes that a task starts")

    add = parser.add_argument_group("when to count").add_argument
    add("-I", "--interval-print", type=seconds_of, metavar="MS", help="report every MS milliseconds")
    add("--interval-count", type=whole_number("a number", 1), metavar="N", help="stop counting after N intervals")
    add("-r", "--repeat", type=number_of_runs, default=1, metavar="N", help="run it N times; give mean and spread")
    add("--no-multiplex", action="store_true", help="run the command as often as it takes to count all exactly")
    add("-D", "--delay", type=_delay, default=0, metavar="MS", help="start counting after MS; with -1, on --control")
    add("--control", metavar="fifo:CTL[,ACK]", help="take enable and disable from a FIFO, or from fd:N[,M]")
    add("--timeout", type=seconds_of, metavar="MS", help="stop after MS, and end the command")
    add("--pre", metavar="LINE", help="a shell line to run before each run")
    add("--post", metavar="LINE", help="a shell line to run after each run")

    add_report_options(output := parser.add_argument_group("output"))
    add = output.add_argument
    add("--append", action="store_true", help="add to the file of -o")
    add("-B", "--big-num", action=argparse.BooleanOptionalAction, default=True, help="commas between the thousands")
    add = output.add_mutually_exclusive_group().add_argument
    add("-o", "--output", metavar="FILE", help="write the report here, not to stderr; - is stdout")
    add("--log-fd", type=_descriptor, metavar="N", help="write the report to this descriptor")

    add = add_machine_options(parser, output).add_argument
    add("--assume-live", action="store_true", help="--root is this machine, as a host's /sys is")
    parser.examples(
        "pmuscan stat -- make",
        "pmuscan stat -e '{instructions,cycles}:u' -r 5 -- ./bench",
        "pmuscan stat -a --per-socket -I 1000 -M std.memory_bandwidth_read",
        "pmuscan stat --topdown -p 4242",
        "pmuscan stat --for-each-cgroup 'docker-.*' -M std.ipc -- sleep 10",
    )


def add_place_options(whom: Options, rows: Options, *more_places: str) -> None:
    add = whom.add_argument
    add("-C", "--cpu", action="append", metavar="CPUS", help="these CPUs, such as 0-3,8")
    add("-G", "--cgroup", action="append", default=[], metavar="NAME", help="one cgroup")
    add("--for-each-cgroup", action="append", default=[], metavar="LIST", help="each of these cgroups, or regexes")
    add = rows.add_mutually_exclusive_group().add_argument
    for per in ("socket", "die", "core", "node", *more_places):
        add(f"--per-{per}", dest="per", action="store_const", const=per, help=f"for each {per}")
    add("-A", "--no-aggr", dest="per", action="store_const", const="cpu", help="for each CPU")
    rows.add_argument("--no-merge", action="store_true", help="for each instance of an uncore PMU")


def cgroups_of(args: argparse.Namespace) -> list[str]:
    # To perf, -G lists a cgroup for each event.
    cgroup = list(dict.fromkeys(name for listed in args.cgroup for name in listed.split(",")))
    if len(cgroup) > 1 or (cgroup and args.for_each_cgroup):
        raise PmuscanError("-G takes one cgroup for all of the events; to count several, use --for-each-cgroup alone")
    return cgroup or [name for listed in args.for_each_cgroup for name in listed.split(",")]


def _ids(text: str) -> list[int]:
    """With commas between, or spaces, as pidof and pgrep print them."""
    return [whole_number("an id", 1, limits.TASK_ID)(word) for word in text.replace(",", " ").split() or [text]]


def _delay(text: str) -> float:
    return int(text) if text.strip() in ("-1", "0") else seconds_of(text)


def seconds_of(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 1 <= float(text) < math.inf:
            return float(text) / 1000
    raise argparse.ArgumentTypeError(f"expected milliseconds, 1 or more, not {text[:40]!r}")


def run(args: argparse.Namespace) -> int:
    check_report_options(args)
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if args.command[:1] in (["record"], ["report"]):
        raise PmuscanError(f"`stat {command[0]}` is perf's job; `stat --json -o FILE` saves a report for `compare`")
    args.topdown = args.topdown if args.td_level is None else args.td_level or _DEEPEST
    machine = open_machine(args)
    if args.output not in (None, "-"):
        protect_inputs(args, args.output, *filter(None, map(shutil.which, command[:1])))
    try:
        runs = Runs(machine.metric_index, _request(args, command), command)
        with _output(args) as stream, contextlib.closing(runs.reports()) as reports:
            printer = ReportPrinter(args, stream)
            printer.warn(runs.warnings)
            for report in reports:
                try:
                    printer.print(report)
                except OSError:
                    for _ in reports if command else ():  # a full disk is no reason to end the user's job
                        pass
                    raise
                if reader_left(stream) and not command:
                    break
    except (SpecError, CommandError) as problem:
        error(str(problem))
        return problem.status if isinstance(problem, CommandError) else 2  # 1 could be the command's own
    return runs.status


def _request(args: argparse.Namespace, command: Sequence[str]) -> Request:
    cpus = ",".join(args.cpu) if args.cpu else None
    if cpus is None and (args.all_cpus or not (command or args.pid or args.tid)):
        cpus = "all"
    return Request(
        args.events, args.metrics, args.topdown, args.pid, args.tid, cpus, args.per, args.assume_live,
        cgroups=cgroups_of(args),
        detail=args.detailed, is_null=args.null, cputype=args.cputype, mode=args.mode or "",
        inherits=not args.no_inherit, by_pmu=args.no_merge,
        skips_unsupported=args.skip_unsupported or wants_perfs_rows(args),
        interval=args.interval_print, interval_count=args.interval_count, repeats=args.repeat, exact=args.no_multiplex,
        delay=args.delay, timeout=args.timeout, control=args.control, pre=args.pre, post=args.post,
    )  # fmt: skip


@contextlib.contextmanager
def _output(args: argparse.Namespace) -> Iterator[TextIO]:
    file, mode = args.log_fd or args.output, "a" if args.append else "w"
    if file in (None, "-"):
        yield sys.stdout if file else sys.stderr
        return
    try:
        with open(file, mode, encoding="utf-8", errors="backslashreplace", closefd=not args.log_fd) as stream:
            if args.field_separator and args.output:  # as in perf's files, whose first two lines scripts skip
                stream.write(f"# started on {time.ctime()}\n\n")
            yield cast(TextIO, stream)
    except OSError as problem:
        problem.filename = problem.filename or args.output or f"--log-fd {file}"  # a failed write names no file
        raise
