"""Writing to the standard streams: text for people, and JSON for programs.

Whatever came from a file stays text on the terminal. The streams outlast their readers, so that a command ends with
its own status.
"""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

Piece = str | tuple[str, str]  # text, or a style, which may be empty, and text


class _Outlet(io.FileIO):
    """Discards what it is given, once a write has failed. That one raises, unless its error is `forgiven`."""

    def __init__(self, descriptor: int, label: str, forgiven: type[OSError]) -> None:
        super().__init__(descriptor, "w", closefd=False)
        self._label = label
        self._forgiven = forgiven
        self.is_lost = False

    def write(self, data: ReadableBuffer) -> int:
        try:
            if not self.is_lost:
                return super().write(data)
        except OSError as error:
            self.is_lost = True
            if not isinstance(error, self._forgiven):
                raise OSError(error.errno, error.strerror, self._label) from None
        return memoryview(data).nbytes


class _ClosedInput(io.RawIOBase):
    name = "standard input"

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        raise OSError(errno.EBADF, "is closed", self.name)


def guard_streams() -> None:
    """Replaces sys.stdin, sys.stdout and sys.stderr. Python sets one to None if it was closed at the start."""
    for stream in (sys.__stdin__, sys.__stdout__, sys.__stderr__):
        if stream is None:  # each takes the lowest free number, which a file of ours would otherwise get
            os.open(os.devnull, os.O_RDWR)
    if sys.__stdin__ is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedInput()))
    sys.stdout = _guarded(sys.__stdout__, _Outlet(1, "standard output", BrokenPipeError))
    sys.stderr = _guarded(sys.__stderr__, _Outlet(2, "standard error", OSError))  # no place is left to tell of it


def _guarded(original: io.TextIOWrapper | None, outlet: _Outlet) -> TextIO:
    outlet.is_lost = original is None
    return io.TextIOWrapper(
        io.BufferedWriter(outlet),
        encoding=original.encoding if original else "utf-8",
        errors="backslashreplace",
        line_buffering=original is not None and (original.line_buffering or original.write_through),
    )


def reader_left(stream: TextIO) -> bool:
    """Whether what was last flushed went nowhere. A command whose output has no end stops then."""
    outlet = getattr(getattr(stream, "buffer", None), "raw", None)
    return isinstance(outlet, _Outlet) and outlet.is_lost


def printable(text: str) -> str:
    """Control characters as escapes, so that they cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def emit(*pieces: Piece, stream: TextIO | None = None) -> None:
    """One line. Styles show only on a terminal."""
    stream = stream or sys.stdout
    line = ""
    for piece in pieces:
        style, text = ("", piece) if isinstance(piece, str) else piece
        text = printable(text)
        line += f"\x1b[{style}m{text}\x1b[0m" if style and text and _wants_colour(stream) else text
    stream.write(line.rstrip(" ") + "\n")


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def warn(message: str) -> None:
    sys.stdout.flush()
    emit("pmuscan: ", (YELLOW, "warning: "), message, stream=sys.stderr)


def note(message: str) -> None:
    """A remark on the output, so it is left out once nobody reads that."""
    sys.stdout.flush()
    if not reader_left(sys.stdout):
        emit("pmuscan: ", message, stream=sys.stderr)


def error(message: str) -> None:
    emit("pmuscan: ", (RED, "error: "), message, stream=sys.stderr)


def draw_progress(text: str, share: float | None = None) -> None:
    """Replaces the last line of a terminal. With no text, it clears that line."""
    if sys.stderr.isatty():
        bar = "" if share is None else f"[{'#' * int(min(share, 1) * 30):<30}] {min(share, 1):4.0%} "
        width = terminal_width(sys.stderr) - 1
        print(f"\r{bar + text:{width}.{width}}\r", end="", file=sys.stderr, flush=True)


def emit_refusal(refusal: Mapping[str, Any]) -> None:
    """A refused spec, with a mark under its column."""
    sys.stdout.flush()
    error(refusal["error"])
    spec, column = refusal["spec"], refusal["column"]
    if column > 1 and len(spec) < terminal_width(sys.stderr) - 2:
        emit("  ", spec, stream=sys.stderr)
        emit("  ", " " * len(printable(spec[: column - 1])), (RED, "^"), stream=sys.stderr)


def emit_json(document: object) -> None:
    from pmuscan.fileio.jsontext import json_text

    sys.stdout.write(json_text(document))


def terminal_width(stream: TextIO | None = None) -> int:
    columns = os.environ.get("COLUMNS", "")
    try:
        width = int(columns) if columns.isdecimal() else os.get_terminal_size((stream or sys.stdout).fileno()).columns
    except (OSError, ValueError):
        width = 0
    return max(width or 80, 40)


def wrap(text: str, width: int) -> list[str]:
    """Breaks at spaces. A word longer than the line stays whole, so that it can be copied."""
    text = " ".join(text.split())
    if len(text) <= width:
        return [text] if text else []
    import textwrap

    return textwrap.wrap(text, max(width, 1), break_long_words=False, break_on_hyphens=False)


def emit_heading(text: str) -> None:
    emit()
    emit_wrapped(text, style=BOLD)


def emit_wrapped(text: str, indent: int = 0, label: Piece = "", style: str = "", stream: TextIO | None = None) -> None:
    """A paragraph that hangs at `indent`, with `label` in the margin of its first line."""
    used = len(label if isinstance(label, str) else label[1])
    for line in wrap(text, terminal_width(stream) - max(indent, used)) or [""]:
        emit(label, " " * (indent - used), (style, line), stream=stream)
        label, used = "", 0


def emit_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], indent: int = 0, stream: TextIO | None = None
) -> None:
    """Aligned columns; the last wraps to the terminal, below its row if little room is left."""
    body = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*([header] if header else []), *body, strict=True)][:-1]
    margin = indent + sum(widths) + 2 * len(widths)

    def start(row: Sequence[str]) -> str:
        return " " * indent + "".join(cell.ljust(width + 2) for cell, width in zip(row, widths, strict=False))

    if header:
        emit((BOLD, start(header) + header[-1]), stream=stream)
    room = terminal_width(stream) - margin
    for row in body:
        if room >= 24 or len(row[-1]) <= max(room, 0):
            emit_wrapped(row[-1], margin, start(row), stream=stream)
        else:
            emit(start(row), stream=stream)
            emit_wrapped(row[-1], indent + 4, stream=stream)
