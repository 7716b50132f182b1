"""Prints the reports of `stat` and `evaluate`, as text, JSON or CSV."""

import argparse
import csv
import sys
from collections.abc import Iterable, Iterator
from typing import TextIO

from pmuscan.errors import PmuscanError
from pmuscan.fileio.jsontext import json_text
from pmuscan.report.reports import Report, TextReports
from pmuscan.terminal import printable, warn

_COLUMNS = (
    "time", "duration", "place", "kind", "name", "pmu", "value", "unit", "running", "spread", "over_threshold",
    "reason",
)  # fmt: skip


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--csv", action="store_true", help="print one header, then a row for each value")


def check_report_options(args: argparse.Namespace) -> None:
    if args.json and args.csv:
        raise PmuscanError("--json and --csv exclude each other")


class ReportPrinter:
    """Call print() for each report, as it comes. Each warning goes to stderr once."""

    def __init__(self, args: argparse.Namespace, stream: TextIO) -> None:
        check_report_options(args)
        self._stream = stream
        self._is_json = args.json
        self._told: set[str] = set()
        self._text = TextReports(stream, as_tree=args.topdown is not None)
        self._csv = csv.DictWriter(stream, _COLUMNS, lineterminator="\n") if args.csv else None
        self._has_header = False

    def warn(self, messages: Iterable[str]) -> None:
        if self._is_json and self._stream is sys.stderr:  # the JSON has them, and stays alone on its stream
            return
        for message in messages:
            if message not in self._told:
                self._told.add(message)
                warn(message)

    def print(self, report: Report) -> None:
        self.warn(report.warnings)
        if self._is_json:
            self._stream.write(json_text(report.to_dict()))
        elif self._csv:
            if not self._has_header:
                self._csv.writeheader()
                self._has_header = True
            for row in _csv_rows(report):
                self._csv.writerow({column: _cell(row.get(column)) for column in _COLUMNS})
        else:
            self._text.print(report)
        self._stream.flush()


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
