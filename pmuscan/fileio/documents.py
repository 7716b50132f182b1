"""JSON and YAML files as people save them, parsed with errors that name the line."""

import collections
import json
import re
from collections.abc import Iterator
from typing import Any

from pmuscan.errors import InputError
from pmuscan.fileio.files import YAML_SUFFIXES, decode_text
from pmuscan.fileio.located import FENCE, DocValue, Located


def load_document(data: bytes, path: str, error: type[InputError]) -> DocValue:
    """JSON if the name says so, else YAML."""
    is_json = path.lower().endswith(".json")
    return DocValue(parse_document(data, path, error, located=True, is_yaml=not is_json), path, error)


def parse_document(data: bytes, path: str, error: type[InputError], *, located: bool, is_yaml: bool = False) -> Any:
    """YAML if the name or `is_yaml` says so, else JSON."""
    text = decode_text(data, path, error)
    if is_yaml or path.lower().endswith(YAML_SUFFIXES):
        from pmuscan.fileio.yamltext import parse_yaml

        return parse_yaml(text, path, error)
    try:
        if located:
            return _locate(json.loads(text, object_pairs_hook=tuple, strict=False), _key_lines(text))
        return json.loads(text, object_pairs_hook=_noting_repeats, strict=False)
    except json.JSONDecodeError as problem:
        raise error(path, *_json_cause(text, problem)) from None
    except RecursionError:
        raise error(path, "nested deeper than the limit of the JSON parser") from None
    except ValueError:
        raise error(path, "holds a number with too many digits") from None


def _noting_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    noted = Located(0)
    noted.update(mapping)
    noted.repeated = [key for key, count in collections.Counter(key for key, _ in pairs).items() if count > 1]
    return noted


def _json_cause(text: str, problem: json.JSONDecodeError) -> tuple[str, int]:
    before, rest = text[: problem.pos].rstrip(), text[problem.pos :]
    if not text.strip():
        return "the file is empty", 1
    if before.endswith(",") and rest[:1] in ("]", "}"):
        return "not valid JSON: a trailing comma", before.count("\n") + 1
    if "trailing comma" in problem.msg:  # since Python 3.13
        return "not valid JSON: a trailing comma", problem.lineno
    if rest.startswith("```"):
        return FENCE, problem.lineno
    if rest.startswith(("//", "/*", "#")):
        return "not valid JSON: JSON has no comments", problem.lineno
    found = f"at '{rest[:30].splitlines()[0]}'" if rest.strip() else "but the file ends"
    return f"not valid JSON: {problem.msg.lower()} {found} (column {problem.colno})", problem.lineno


def _key_lines(text: str) -> Iterator[int]:
    line, at = 1, 0
    for string in re.finditer(r'"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?', text):
        if string[1]:
            line += text.count("\n", at, string.start())
            at = string.start()
            yield line


def _locate(value: Any, key_lines: Iterator[int]) -> Any:
    """Objects arrive as tuples of pairs, in the same order as the keys of the text."""
    if isinstance(value, list):
        return [_locate(item, key_lines) for item in value]
    if not isinstance(value, tuple):
        return value
    mapping = Located(0)
    for key, item in value:
        if key in mapping:
            mapping.repeated.append(key)
        mapping.lines[key] = next(key_lines)
        mapping.line = mapping.line or mapping.lines[key]
        mapping[key] = _locate(item, key_lines)
    return mapping
