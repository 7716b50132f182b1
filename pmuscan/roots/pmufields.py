"""The keys of one PMU in a YAML machine, as changes to its files."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.formats import parse_format
from pmuscan.abi.terms import EVENT_DETAILS, clean_terms, parse_scale, term_names
from pmuscan.fileio.files import is_safe_path
from pmuscan.fileio.schema import Value
from pmuscan.roots.machineslips import (
    cpu_list,
    near_hint,
    typo_hint,
    warn_if_blank,
    warn_of_thousands,
    warn_unless_number,
)

KEYS = ("type", "cpus", "cpumask", "alias", "identifier", "caps", "formats", "events")
_FOLDERS = {"caps": "caps/", "formats": "format/", "events": "events/"}
_EVENT_KEYS = ("terms", "scale", "unit", "per_pkg", "snapshot")
_SELECTING_TERMS = {"event", "eventid", "config", "type"}
_NUMERIC_CAPS = ("max_precise", "branches", "branch_counter_nr", "branch_counter_width", "slots", "threshold_max")

_MOST_COMPARISONS = 200_000  # of names, for hints

PmuFiles = dict[str, bytes]  # by path inside the PMU's folder


class Change(NamedTuple):
    folder: str  # such as "caps/", or "" for the PMU's own
    name: str  # "" for all of the folder
    texts: Mapping[str, str]  # by the ending of the file's name; a removal has none
    value: Value


def check_name(name: str, value: Value) -> None:
    if "/" in name or name.startswith(".") or not is_safe_path(name) or len(name.encode(errors="replace")) > 240:
        value.refuse(f"'{name[:60]}' cannot be a file's name")


def read_changes(fields: dict[str, Value]) -> Iterator[Change]:
    for key, value in fields.items():
        if key in _FOLDERS and value.raw is None:
            yield Change(_FOLDERS[key], "", {}, value)
        elif key in _FOLDERS:
            spellings: dict[str, str] = {}
            for name, item in value.entries():
                check_name(name, item)
                if (first := spellings.setdefault(name.lower(), name)) != name:
                    item.warn(f"differs from {first} only in letter case, which a spec ignores")
                yield Change(_FOLDERS[key], name, _texts(key, item), item)
                if key == "caps" and item.raw is not None:
                    warn_unless_number(item, must_be=name.lower() in _NUMERIC_CAPS)
        elif key != "type":
            yield Change("", key, _texts(key, value), value)


def _texts(key: str, value: Value) -> dict[str, str]:
    if value.raw is None:
        return {}
    if key == "events":
        return _event_texts(value)
    if key in ("cpus", "cpumask"):
        warn_of_thousands(value)
        return {"": format_cpus(cpu_list(value))}
    if key == "formats":
        value.parsed(parse_format)
    return {"": value.text(numbers=key != "identifier")}


def _event_texts(value: Value) -> dict[str, str]:
    fields = {"terms": value} if isinstance(value.raw, str) else value.fields(_EVENT_KEYS)
    if "terms" not in fields:
        value.refuse("needs `terms`")
    texts = {"": fields["terms"].parsed(clean_terms)}
    names = term_names(texts[""])
    if len(set(names)) < len(names):
        value.warn(f"gives the term {next(name for name in names if names.count(name) > 1)} twice")
    if "scale" in fields:
        fields["scale"].parsed(parse_scale)
    texts |= {f".{key}": fields[key].text() for key in ("scale", "unit") if key in fields}
    flags = [key for key in ("per_pkg", "snapshot") if key in fields and fields[key].flag()]
    return texts | {f".{key.replace('_', '-')}": "1" for key in flags}


def apply_changes(changes: list[Change], pmus: list[PmuFiles]) -> None:
    """A name in other letter case is the one that the PMU has."""
    found = [False] * len(changes)
    earlier = list(pmus[0]) if len(pmus[0]) * len(changes) < _MOST_COMPARISONS else []
    for files in pmus:
        spellings = {path.lower(): path for path in files}
        for position, change in enumerate(changes):
            path = change.folder + change.name
            path = path if path in files else spellings.get(path.lower(), path)
            for old in _replaced(change, path, files):
                found[position] = True
                del files[old]
            files.update((path + ending, text.encode(errors="replace")) for ending, text in change.texts.items())
    for change, was_found in zip(changes, found, strict=True):
        _warn_of_slips(change, was_found, earlier, pmus[0])


def _replaced(change: Change, path: str, files: PmuFiles) -> list[str]:
    if not change.name:
        return [old for old in files if old.startswith(change.folder)]
    if path == "identifier":  # one driver's file is ali_drw_pmu_identifier
        return [old for old in files if old.endswith(path) and "/" not in old]
    endings = ("", *EVENT_DETAILS) if change.folder == "events/" else ("",)
    return [path + ending for ending in endings if path + ending in files]


def _warn_of_slips(change: Change, was_found: bool, earlier: list[str], files: PmuFiles) -> None:
    value, folder = change.value, change.folder
    neighbours = [path.removeprefix(folder) for path in earlier if folder and path.startswith(folder)]
    if not change.texts and was_found:
        warn_if_blank(value)
    elif not change.texts:
        value.warn(f"removes nothing, as the PMU has none{near_hint(change.name, neighbours)}")
    elif folder == "caps/" and not was_found:
        if hint := typo_hint(change.name, neighbours) or near_hint(change.name, neighbours, closely=True):
            value.warn(f"adds a new cap{hint}")
        elif re.search("[A-Z]", change.name):
            value.warn(f"the kernel spells caps in lower case; did you mean {change.name.lower()}?")
    elif not was_found and (hint := typo_hint(change.name, neighbours)):
        value.warn(f"adds a new {folder.rstrip('s/')}{hint}")
    elif folder == "events/" and _SELECTING_TERMS.isdisjoint(term_names(change.texts[""])):
        code = "event" if "format/event" in files else "eventid"
        if f"format/{code}" in files:
            value.warn(f"gives no code, so it is {code} 0; write {code}=0 if that is meant")
