"""From a file of `perf stat` output to reports for one machine."""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from pmuscan import limits
from pmuscan.errors import InputError, PmuscanError
from pmuscan.fileio.files import cause_of, is_archive
from pmuscan.metrics.choice import split_names
from pmuscan.metrics.formulas import CLOCKS, tool_name
from pmuscan.metrics.printouts import read_printouts
from pmuscan.metrics.replay import Named, Replay
from pmuscan.metrics.report import Report
from pmuscan.spec.spellings import perf_spelling
from pmuscan.spec.syntax import members_of, parse_spec

if TYPE_CHECKING:
    from pmuscan.machine import Machine

Output = str | os.PathLike[str] | io.BufferedReader
_NO_COUNTS = (
    "no counts of `perf stat` are in it; perf prints them to stderr or to `-o FILE`, and not with --metric-only"
)


def evaluate_output(
    machine: Machine,
    output: Output,
    specs: Sequence[str] = (),
    metrics: Iterable[str] = (),
    topdown: int | None = None,
    *,
    tsc_hz: float | None = None,
    duration: float | None = None,
) -> Iterator[Report]:
    """A report for each run or interval, as soon as it is read. `output` is the text, a path, or standard input."""
    for what, number in (("the TSC's rate", tsc_hz), ("the duration", duration)):
        if number is not None and not 0 < number < math.inf:
            raise PmuscanError(f"{what} must be a number above 0, not {number:g}")
    named = [one for spec in specs for one in _named(machine, spec)]
    replay = Replay(machine.metric_index, named, split_names(metrics), topdown, tsc_hz, duration)
    label = (
        "the text"
        if isinstance(output, str)
        else os.fspath(output)
        if isinstance(output, os.PathLike)
        else "standard input"
    )
    failure: str | None = _NO_COUNTS
    for printout in read_printouts(_lines(output, label)):
        matched = replay.match(printout)
        if matched.measurement.places:
            failure = None
            yield replay.report(printout, matched)
        elif failure and matched.measurement.warnings:
            hint = "--root names the machine that counted them"
            failure = f"none of its events are this machine's: {matched.measurement.warnings[-1]}; {hint}"
    if failure:
        is_path = isinstance(output, str) and "\n" not in output
        raise InputError(label, f"{failure}; give a file as a pathlib.Path" if is_path else failure)


def _named(machine: Machine, spec: str) -> Iterator[Named]:
    """In the order asked. The events of one name follow each other, but for those of a group that spans PMUs."""
    nodes = [node for item in parse_spec(perf_spelling(machine.encoder, spec)) for node in members_of(item)]
    clocks = [tool for node in nodes if (tool := tool_name(node.text)) in CLOCKS]
    events = [event for event in machine.encoder.encode(spec) if not event.implied] if len(clocks) < len(nodes) else []
    order = {name: at for at, name in enumerate(dict.fromkeys(event.name for event in events))}
    by_name = groupby(sorted(events, key=lambda event: order[event.name]), lambda event: event.name)
    found = [Named(name, tuple(same)) for name, same in by_name]
    for position, node in enumerate(nodes):
        if (tool := tool_name(node.text)) and tool in CLOCKS:
            found.insert(position, Named(tool, ()))
    yield from found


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
        while line := text.readline(limits.SPEC_CHARS):
            if len(line) == limits.SPEC_CHARS and not line.endswith("\n"):
                raise InputError(label, f"a line is longer than the limit of {limits.SPEC_CHARS} characters")
            yield line
    finally:
        text.detach()
