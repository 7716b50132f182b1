"""YAML with every scalar kept as typed, so that the identifiers 0x00000030 and 43e03 do not become numbers."""

from collections.abc import Iterator
from typing import Any

import yaml

from pmuscan import limits
from pmuscan.errors import InputError
from pmuscan.fileio.located import FENCE, Located

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")


def parse_yaml(text: str, path: str, error: type[InputError]) -> Any:
    """Text, None, lists and Located mappings. Built from parser events, so no tag can make an object."""
    if len(text) > limits.YAML_BYTES:
        raise error(path, f"larger than the limit of {limits.YAML_BYTES >> 20} MiB for YAML")
    try:
        return _Builder(yaml.parse(text, _LOADER), path, error).document()
    except yaml.MarkedYAMLError as problem:
        line = problem.problem_mark.line if problem.problem_mark else 0
        source = [*text.split("\n"), ""][line]
        if source.lstrip().startswith("```"):
            raise error(path, FENCE, line + 1) from None
        if "\t" in source[: len(source) - len(source.lstrip())]:
            raise error(path, "indented with a tab; YAML takes only spaces", line + 1) from None
        if "\xa0" in "".join(text.split("\n")[max(line - 1, 0) : line + 1]):
            raise error(path, "a no-break space on or before this line; YAML needs a plain one", line + 1) from None
        cause = f"not valid YAML: {problem.problem} {problem.context or ''}".rstrip()
        hint = "; quote a value that starts with * or holds { or [" if set("*{[") & set(source) else ""
        raise error(path, cause + hint, line + 1) from None
    except (yaml.YAMLError, UnicodeError) as problem:
        raise error(path, f"not valid YAML: {str(problem).splitlines()[0]}") from None


class _Builder:
    def __init__(self, events: Iterator[Any], path: str, error: type[InputError]) -> None:
        self._events = events
        self._path = path
        self._error = error
        self._anchors: dict[str, tuple[Any, int]] = {}  # the value, and how many nodes it expands to
        self._nodes = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(self._events), 0)
                if documents and value is not None:
                    raise self._refuse(event, "a second YAML document; keep one to a file")
                documents.append(value)
        return documents[0] if documents else None

    def _refuse(self, event: Any, cause: str) -> InputError:
        return self._error(self._path, cause, event.start_mark.line + 1)

    def _value(self, event: Any, depth: int) -> Any:
        if depth > limits.NESTING:
            raise self._refuse(event, f"nested deeper than the limit of {limits.NESTING}")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool")):
            raise self._refuse(event, f"the tag {event.tag} is not allowed")
        before = self._nodes
        self._nodes += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and not event.tag and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(event, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._nodes - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._refuse(event, f"*{event.anchor} names no earlier anchor; quote it if it is a pattern")
        value, size = self._anchors[event.anchor]
        self._nodes += size
        if self._nodes > limits.YAML_NODES:
            raise self._refuse(event, f"aliases expand past the limit of {limits.YAML_NODES} values")
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _mapping(self, start: Any, depth: int) -> Located:
        mapping = Located(start.start_mark.line + 1)
        merged: list[Any] = []
        for event in self._until(yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._refuse(event, "a key must be text; quote it")
            if key in mapping:
                raise self._refuse(event, f"duplicate key '{key}', first given on line {mapping.lines[key]}")
            following = next(self._events)
            is_blank = isinstance(following, yaml.ScalarEvent) and not (following.value or following.style)
            if start.flow_style and is_blank:
                # {a: event=1,umask=2} would otherwise lose its umask without a word.
                raise self._refuse(event, f"'{key}' has no value; inside {{ }}, quote a value that has a comma")
            value = self._value(following, depth)
            if key == "<<" and not event.style:
                merged += value if isinstance(value, list) else [value]
            else:
                mapping[key], mapping.lines[key] = value, event.start_mark.line + 1
                if is_blank:
                    mapping.blank.add(key)
        for other in merged:
            if not isinstance(other, Located):
                raise self._refuse(start, "'<<' merges only mappings")
            for key in other:
                if key not in mapping:
                    mapping[key], mapping.lines[key] = other[key], other.lines[key]
                    mapping.blank |= other.blank & {key}
        return mapping
