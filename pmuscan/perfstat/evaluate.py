"""From a file of `perf stat` output to reports for one machine."""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence

from pmuscan import limits
from pmuscan.errors import CountError, InputError, PmuscanError, SpecError
from pmuscan.fileio.files import cause_of, is_archive
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.choice import split_names
from pmuscan.perfstat.printouts import read_printouts
from pmuscan.perfstat.replay import Replay
from pmuscan.plan.selection import select
from pmuscan.report.reports import Report

Output = str | os.PathLike[str] | io.BufferedReader
_NO_COUNTS = (
    "no counts of `perf stat` are in it; perf prints them to stderr or to `-o FILE`, and not with --metric-only"
)


def evaluate_output(
    index: Metrics,
    output: Output,
    specs: Sequence[str] = (),
    metrics: Iterable[str] = (),
    topdown: int | None = None,
    *,
    tsc_hz: float | None = None,
    duration: float | None = None,
) -> Iterator[Report]:
    """A report for each run or interval, as soon as it is read. `output` is the text, a path, or standard input."""
    if not isinstance(output, str | os.PathLike) and not hasattr(output, "peek"):
        raise TypeError(f"perf's output is given as a str or a pathlib.Path, not as a {type(output).__name__}")
    for what, number in (("the TSC's rate", tsc_hz), ("the duration", duration)):
        if number is not None and not 0 < number < math.inf:
            raise PmuscanError(f"{what} must be a number above 0, not {number:g}")
    try:
        replay = Replay(index, select(index, specs, split_names(metrics), topdown), tsc_hz, duration)
    except SpecError as error:
        if error.kind not in ("no-core-pmu", "no-tracefs"):
            raise
        raise CountError(str(error), "name the machine that counted it with --root") from None
    label = _label(output)
    failure: str | None = _NO_COUNTS
    for printout in read_printouts(_lines(output, label)):
        matched = replay.match(printout)
        if matched.measurement.places:
            failure = None
            yield replay.report(printout, matched)
        elif failure and matched.measurement.warnings:
            failure = f"no count in it can be used: {matched.measurement.warnings[-1]}"
            failure += "; --root names the machine that counted them" if printout.rows else ""
    if failure:
        is_path = isinstance(output, str) and "\n" not in output
        raise InputError(label, f"{failure}; give a file as a pathlib.Path" if is_path else failure)


def _label(output: Output) -> str:
    if isinstance(output, os.PathLike):
        return os.fspath(output)
    return "the text" if isinstance(output, str) else "standard input"


def _lines(output: Output, label: str) -> Iterator[str]:
    try:
        if isinstance(output, str):
            yield from io.StringIO(output, newline=None)
        elif isinstance(output, os.PathLike):
            with open(output, "rb") as stream:
                yield from _decoded(stream, label)
        else:
            yield from _decoded(output, label)
    except OSError as error:
        raise InputError(label, cause_of(error)) from None


def _decoded(stream: io.BufferedReader, label: str) -> Iterator[str]:
    head = stream.peek(512)[:512]
    if head.startswith((b"PERFILE2", b"2ELIFREP")):
        raise InputError(label, "a perf.data file; `perf stat report -i FILE` prints its counts")
    if is_archive(head):
        raise InputError(label, "compressed or an archive; unpack it first")
    # A locale's digit separator may be in any encoding, and reads as well when it is replaced.
    text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="replace")
    try:
        while line := text.readline(limits.STAT_LINE_CHARS):
            if len(line) == limits.STAT_LINE_CHARS and not line.endswith("\n"):
                raise InputError(label, f"a line is longer than the limit of {limits.STAT_LINE_CHARS} characters")
            yield line
    finally:
        text.detach()
