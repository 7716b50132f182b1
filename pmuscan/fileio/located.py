"""Mappings that know their lines, for the errors of JSON and YAML files."""

from typing import Any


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
