"""Text for people and JSON for programs. Whatever came from a file stays text on the terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from pmuscan.cli.streams import reader_left

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

Piece = str | tuple[str, str]  # text, or a style and text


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
        if isinstance(piece, str):
            line += printable(piece)
        else:
            text = printable(piece[1])
            line += f"\x1b[{piece[0]}m{text}\x1b[0m" if text and _wants_colour(stream) else text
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
    import textwrap

    return textwrap.wrap(" ".join(text.split()), max(width, 1), break_long_words=False, break_on_hyphens=False)


def emit_heading(text: str) -> None:
    emit()
    emit_wrapped(text, style=BOLD)


def emit_wrapped(text: str, indent: int = 0, label: Piece = "", style: str = "", stream: TextIO | None = None) -> None:
    """A paragraph that hangs at `indent`, with `label` in the margin of its first line."""
    used = len(label if isinstance(label, str) else label[1])
    for line in wrap(text, terminal_width(stream) - max(indent, used)) or [""]:
        emit(label, " " * (indent - used), (style, line) if style else line, stream=stream)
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
