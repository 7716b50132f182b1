"""Prints the reports of `stat` and `evaluate`, as text, JSON, CSV or perf's own rows."""

import argparse
import csv
import functools
import re
import shlex
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from pmuscan.cli.options import Options
from pmuscan.errors import PmuscanError
from pmuscan.fileio.jsontext import json_text
from pmuscan.metrics.choice import catalog_may_deepen, has_parts
from pmuscan.perfstat.writer import perf_rows
from pmuscan.report.reports import Report, TextReports
from pmuscan.report.topdown import Branch
from pmuscan.terminal import printable, warn

_COLUMNS = (
    "time", "duration", "place", "kind", "name", "pmu", "value", "unit", "running", "spread", "over_threshold",
    "reason",
)  # fmt: skip


def add_report_options(options: Options) -> None:
    add = options.add_argument
    add("--csv", action="store_true", help="print one header, then a row for each value")
    add(
        "-x", "--field-separator", type=_separator, metavar="SEP", help="print perf's own rows, with SEP between fields"
    )
    add("-j", "--json-output", action="store_true", help="print perf's own JSON, a line for each row")


def _separator(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("the separator is empty")
    return "\t" if text == "\\t" else text  # as perf takes it


def wants_perfs_rows(args: argparse.Namespace) -> bool:
    return bool(args.field_separator or args.json_output)


def check_report_options(args: argparse.Namespace) -> None:
    forms = {"--json": args.json, "--csv": args.csv, "-x": args.field_separator, "-j": args.json_output}
    if len(given := [option for option, value in forms.items() if value]) > 1:
        raise PmuscanError(f"{given[0]} and {given[1]} exclude each other")


class ReportPrinter:
    """Call print() for each report, as it comes. Each warning goes to stderr once."""

    def __init__(self, args: argparse.Namespace, stream: TextIO) -> None:
        check_report_options(args)
        self._stream = stream
        self._is_json = args.json
        self._args = args
        self._is_perfs = wants_perfs_rows(args)
        tell = _comment if self._is_perfs and stream is sys.stderr else warn
        self._warn_once = functools.lru_cache(maxsize=1000)(tell)  # each interval may bring new ones
        self._text = TextReports(stream, self._next_step)
        if hasattr(args, "command"):  # stat's own options
            self._text.groups_digits, self._text.is_side_by_side = args.big_num, not args.no_merge
            self._text.draws_trees = not (args.topdown == 1 and args.interval_print)  # four shares fit a row
        self._csv = csv.DictWriter(stream, _COLUMNS, lineterminator="\n") if args.csv else None
        self._has_header = False

    def warn(self, messages: Iterable[str]) -> None:
        if self._is_json and self._stream is sys.stderr:  # the JSON has them, and stays alone on its stream
            return
        for message in messages:
            self._warn_once(message)

    def print(self, report: Report) -> None:
        self.warn(report.warnings)
        if self._is_json:
            self._stream.write(json_text(report.to_dict()))
        elif self._is_perfs:
            self._stream.write("".join(perf_rows(report, self._args.field_separator)))
        elif self._csv:
            if not self._has_header:
                self._csv.writeheader()
                self._has_header = True
            for row in _csv_rows(report):
                self._csv.writerow({column: _cell(row.get(column)) for column in _COLUMNS})
        else:
            self._text.print(report)
        self._stream.flush()

    def _next_step(self, bottleneck: Branch) -> tuple[str, str]:
        args, metric = self._args, bottleneck.metric
        index = args.scanned[0].metric_index
        given = [("--root", args.root), ("--cpuid", args.cpuid), *(("--catalog", path) for path in args.catalog)]
        machine = [word for option in given if option[1] for word in option]
        needs_catalog = catalog_may_deepen(index, metric.name, metric.pmu)
        if not needs_catalog and (bottleneck.children or not has_parts(index, metric.name, metric.pmu)):
            return "to find it in the code", shlex.join(["pmuscan", "plan", "--record", metric.name, *machine])
        purpose, deeper = "to see what is behind it", ["--topdown", str((metric.level or 1) + 1)]
        if not hasattr(args, "command"):  # it was perf that counted
            words = ["plan", *deeper, *machine]
        else:
            own = shlex.join(["stat", *args.given_words[: len(args.given_words) - len(args.command)]])
            words = [*shlex.split(re.sub(r" --(topdown|td-level)([ =]\d+)?(?!\S)", "", own)), *deeper, *args.command]
        return purpose, "pmuscan catalog fetch && " * needs_catalog + shlex.join(["pmuscan", *words])


def _comment(warning: str) -> None:
    """Among perf's rows, what is no row starts with a #."""
    print(f"# pmuscan: warning: {printable(warning)}", file=sys.stderr)


def _csv_rows(report: Report) -> Iterator[dict[str, object]]:
    times = {"time": report.time, "duration": report.duration}
    for count in report.counts:
        yield {**count._asdict(), **times, "kind": "count"}
        for part in count.parts:
            yield {**part._asdict(), **times, "kind": "part"}
    for metric in report.metrics:
        yield {**metric._asdict(), **times, "kind": "metric"}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A spreadsheet would run text that starts like a formula.
    return "'" + printable(value) if value.startswith(("=", "+", "-", "@")) else printable(value)
