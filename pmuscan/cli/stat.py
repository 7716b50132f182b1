"""pmuscan stat"""

import argparse
import contextlib
import math
import shutil
import sys
from collections.abc import Iterator
from typing import TextIO

from pmuscan import limits
from pmuscan.cli.options import Parser, add_machine_options, add_selection_options, open_machine, protect_inputs
from pmuscan.cli.report_printer import ReportPrinter, add_report_options, check_report_options
from pmuscan.count.request import Request
from pmuscan.count.runs import Runs
from pmuscan.count.targets import CommandError
from pmuscan.errors import SpecError
from pmuscan.terminal import error, reader_left


def configure(parser: Parser) -> None:
    parser.usage = "%(prog)s [options] [-- COMMAND...]"
    add = parser.add_argument
    add("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="count it and its children; else until Ctrl-C")
    add_selection_options(parser)
    add("-a", "--all-cpus", action="store_true", help="count every CPU")
    add("-C", "--cpu", action="append", metavar="CPUS", help="count these CPUs, such as 0-3,8")
    add("-p", "--pid", action="extend", type=_ids, default=[], metavar="PIDS", help="count running processes")
    add("-t", "--tid", action="extend", type=_ids, default=[], metavar="TIDS", help="count running threads")
    per = parser.add_mutually_exclusive_group().add_argument
    per("--per-socket", dest="per", action="store_const", const="socket", help="give each socket its own rows")
    per("--per-core", dest="per", action="store_const", const="core", help="give each core its own rows")
    per("-A", "--no-aggr", dest="per", action="store_const", const="cpu", help="give each CPU its own rows")
    add("-I", "--interval-print", type=_seconds, metavar="MS", help="report every MS milliseconds")
    add("-r", "--repeat", type=_repeats, default=1, metavar="N", help="run the command N times; give mean and spread")
    add("--no-multiplex", action="store_true", help="run the command as often as it takes to count all exactly")
    add("-o", "--output", metavar="FILE", help="write the report here, not to stderr; - is stdout")
    add_report_options(parser)
    add("--assume-live", action="store_true", help="--root is this machine, such as a host's /sys in a container")
    add_machine_options(parser)
    parser.examples(
        "pmuscan stat -- make",
        "pmuscan stat -e '{instructions,cycles}:u' -r 5 -- ./bench",
        "pmuscan stat -a --per-socket -I 1000 -M std.memory_bandwidth_read",
        "pmuscan stat --topdown -p 4242",
    )


def _whole_number(text: str, most: int, what: str) -> int:
    digits = text.strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and 1 <= int(digits) <= most):
        raise argparse.ArgumentTypeError(f"expected {what} from 1 to {most}, not {text[:40]!r}")
    return int(digits)


def _ids(text: str) -> list[int]:
    """With commas between, or spaces, as pidof and pgrep print them."""
    return [_whole_number(word, limits.TASK_ID, "an id") for word in text.replace(",", " ").split() or [text]]


def _repeats(text: str) -> int:
    return _whole_number(text, limits.REPEATS, "a number of runs")


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 1 <= float(text) < math.inf:
            return float(text) / 1000
    raise argparse.ArgumentTypeError(f"expected milliseconds, 1 or more, not {text[:40]!r}")


def run(args: argparse.Namespace) -> int:
    check_report_options(args)
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    machine = open_machine(args)
    if args.output not in (None, "-"):
        protect_inputs(args, args.output, *filter(None, map(shutil.which, command[:1])))
    cpus = ",".join(args.cpu) if args.cpu else None
    if cpus is None and (args.all_cpus or not (command or args.pid or args.tid)):
        cpus = "all"
    request = Request(
        args.events, args.metrics, args.topdown, args.pid, args.tid, cpus, args.per, args.assume_live,
        args.interval_print, args.repeat, args.no_multiplex,
    )  # fmt: skip
    try:
        runs = Runs(machine.metric_index, request, command)
        with _output(args.output) as stream, contextlib.closing(runs.reports()) as reports:
            printer = ReportPrinter(args, stream)
            printer.warn(runs.warnings)
            for report in reports:
                printer.print(report)
                if reader_left(stream) and not command:
                    break
    except (SpecError, CommandError) as problem:
        error(str(problem))
        return problem.status if isinstance(problem, CommandError) else 2  # 1 could be the command's own
    return runs.status


@contextlib.contextmanager
def _output(path: str | None) -> Iterator[TextIO]:
    if path is None or path == "-":
        yield sys.stdout if path else sys.stderr
        return
    try:
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as stream:
            yield stream
    except OSError as problem:
        problem.filename = problem.filename or path  # a failed write does not name its file
        raise
