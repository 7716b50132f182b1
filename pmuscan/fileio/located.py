"""The values of a document that a person wrote. Each knows its file, line and key, for errors and warnings."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeVar

from pmuscan import limits
from pmuscan.errors import InputError
from pmuscan.wording import did_you_mean, near_names


class Located(dict[str, Any]):
    """A mapping that knows where it stood in its file."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}
        self.repeated: list[str] = []
        self.blank: set[str] = set()  # YAML keys with nothing after the colon, as opposed to null


def line_of(mapping: object, key: str | None = None) -> int | None:
    if not isinstance(mapping, Located):
        return None
    return mapping.lines.get(key or "", mapping.line)


FENCE = "a ``` line of Markdown was copied with the text; remove it"
Parsed = TypeVar("Parsed")
_FLAGS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class DocValue:
    """One value, and where it stood."""

    def __init__(self, raw: Any, path: str, error: type[InputError], key: str = "", line: int | None = None) -> None:
        self.raw = raw
        self.path = path
        self.key = key
        self.line = line or line_of(raw)
        self.is_blank = False  # nothing follows its key, not even `null`
        self.warnings: list[InputError] = []  # shared with the values inside it
        self._error = error

    def refuse(self, cause: str) -> NoReturn:
        raise self._problem(cause)

    def warn(self, cause: str) -> None:
        self.warnings.append(self._problem(cause))

    def _problem(self, cause: str) -> InputError:
        return self._error(self.path, f"{self.key}: {cause}" if self.key else cause, self.line)

    def apart(self) -> DocValue:
        """The same value, with warnings of its own."""
        return DocValue(self.raw, self.path, self._error, self.key, self.line)

    def _inner(self, raw: Any, key: str, line: int | None) -> DocValue:
        value = DocValue(raw, self.path, self._error, key, line or self.line)
        value.warnings = self.warnings
        return value

    def text(self, *, numbers: bool = True) -> str:
        """YAML's scalars are all text. Python's and JSON's numbers have lost their spelling, which may matter."""
        if isinstance(self.raw, str | os.PathLike):
            return str(self.raw)
        if isinstance(self.raw, bool):
            return str(int(self.raw))
        if isinstance(self.raw, int | float):
            return str(self.raw) if numbers else self.refuse("must be text, so that its digits stay as typed")
        self.refuse("has no value" if self.raw is None else "expected one value, not a list or a mapping")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """A ValueError in the block refuses this value."""
        try:
            yield
        except ValueError as error:
            self.refuse(str(error))

    def parsed(self, parse: Callable[[str], Parsed]) -> Parsed:
        with self.blamed():
            return parse(self.text())

    def flag(self) -> bool:
        text = self.text().lower()
        return _FLAGS[text] if text in _FLAGS else self.refuse(f"expected true or false, not '{text[:40]}'")

    def items(self) -> list[DocValue]:
        """A list's items. One value stands for a list of one."""
        if not isinstance(self.raw, list | tuple):
            return [self]
        return [self._inner(item, self.key, line_of(item)) for item in self.raw]

    def entries(self) -> Iterator[tuple[str, DocValue]]:
        """A mapping whose keys are the writer's own."""
        if not isinstance(self.raw, Mapping):
            self.refuse("is empty" if self.raw is None else "expected a mapping of keys to values")
        if self.key.count(" > ") > limits.NESTING:
            self.refuse(f"nested deeper than the limit of {limits.NESTING}")
        for key, raw in self.raw.items():
            inner = f"{self.key} > {key}" if self.key else str(key)
            value = self._inner(raw, inner, line_of(self.raw, key))
            value.is_blank = key in getattr(self.raw, "blank", ())
            if key in getattr(self.raw, "repeated", ()):
                value.refuse("duplicate key")
            yield str(key), value

    def fields(self, known: Sequence[str]) -> dict[str, DocValue]:
        """A mapping with these keys only, in any letter case and with '-' or '_'."""
        found: dict[str, DocValue] = {}
        for key, value in self.entries():
            name = key.lower().replace("-", "_")
            if name not in known:
                hint = did_you_mean(near_names(key, known, 1)) or f"; known: {', '.join(known)}"
                value.refuse(f"unknown key{hint}")
            if name in found:
                value.refuse("duplicate key")
            found[name] = value
        return found

    def check_version(self, newest: int) -> None:
        """For a document's top level, before its keys: a newer format may have new ones."""
        for key, value in self.entries():
            if key.lower() == "version":
                text = value.text()
                if not text.isdecimal() or len(text) > 9 or int(text) < 1:
                    value.refuse(f"expected a format number such as {newest}, not '{text[:40]}'")
                if int(text) > newest:
                    value.refuse(f"format {text} is from a newer pmuscan; this one reads up to {newest}")
