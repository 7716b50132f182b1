"""The `pmus` section of a YAML machine, as files."""

from __future__ import annotations

import itertools
import math
import re
from fnmatch import fnmatchcase

from pmuscan import limits
from pmuscan.abi.cpulist import parse_cpus
from pmuscan.abi.formats import parse_format
from pmuscan.abi.terms import EVENT_DETAILS, clean_terms, parse_number, parse_scale
from pmuscan.errors import did_you_mean, near_names
from pmuscan.fileio.files import is_safe_path
from pmuscan.fileio.schema import Value
from pmuscan.roots.capture import Contents
from pmuscan.roots.paths import DEVICES, FIXED_TYPES

_KEYS = ("type", "cpus", "cpumask", "alias", "identifier", "caps", "formats", "events")
_FOLDERS = {"caps": "caps", "formats": "format", "events": "events"}
_USUAL_TYPES = FIXED_TYPES | {"cpu": 4, "cpu_core": 4}
_FIRST_DYNAMIC_TYPE = 10

Pmus = dict[str, dict[str, bytes]]  # each PMU's files by path inside its folder
Changes = dict[str, str | None]  # None removes a file, or with a '/' at the end a folder


def apply_pmus(contents: Contents, section: Value | None) -> None:
    pmus: Pmus = {}
    for path in [path for path in contents if path.startswith(DEVICES + "/") and path != DEVICES + "/"]:
        name, _, inner = path[len(DEVICES) + 1 :].partition("/")
        pmus.setdefault(name, {})[inner] = contents.pop(path)
    untyped: list[str] = []
    files = len(contents)
    for pattern, value in section.entries() if section and section.raw is not None else ():
        names = _names(pattern, value, pmus)
        if value.raw is None:
            for name in names:
                del pmus[name]
            continue
        fields = value.fields(_KEYS)
        changes = _changes(fields)
        files += len(names) * (len(changes) + 1)
        if files > limits.MACHINE_FILES or len(pmus.keys() | names) > limits.PMUS:
            value.refuse(f"expands past the limit of {limits.PMUS} PMUs or {limits.MACHINE_FILES} files")
        untyped += [name for name in names if name not in pmus]
        for name in names:
            _change(pmus.setdefault(name, {}), changes)
        if "type" in fields:
            _set_types(pmus, names, fields["type"])
    _assign_types(pmus, [name for name in untyped if name in pmus and "type" not in pmus[name]])
    contents.update((f"{DEVICES}/{name}/{inner}", data) for name, own in pmus.items() for inner, data in own.items())


def _names(pattern: str, value: Value, pmus: Pmus) -> list[str]:
    """A glob names PMUs that exist; so must a name that is being removed."""
    if "*" in pattern or "?" in pattern:
        return [name for name in pmus if fnmatchcase(name, pattern)] or value.refuse("matches no PMU")
    try:
        names = expand_ranges(pattern)
    except ValueError as error:
        value.refuse(str(error))
    for name in names:
        _check_name(name, value)
        if value.raw is None and name not in pmus:
            hint = did_you_mean(near_names(name, pmus, 1)) or "; write {} for a PMU with only a type"
            value.refuse(f"an empty value removes a PMU, but there is no {name}{hint}")
    return names


def expand_ranges(pattern: str) -> list[str]:
    """uncore_iio_{0..2,5} is four names."""
    choices: list[list[str]] = []
    for position, part in enumerate(re.split(r"\{([^{}]*)\}", pattern)):
        if position % 2 == 0 and ("{" in part or "}" in part):
            raise ValueError("a brace is not paired")
        choices.append([] if position % 2 else [part])
        for item in part.split(",") if position % 2 else ():
            ends = re.fullmatch(r"\s*([0-9]{1,30})\.\.([0-9]{1,30})\s*", item)
            if (ends and int(ends[1]) > int(ends[2])) or (not ends and not item.strip().isalnum()):
                raise ValueError(f"expected a rising range such as {{0..7}} or {{0,2,4}}, not {{{part[:40]}}}")
            count = int(ends[2]) - int(ends[1]) + 1 if ends else 1
            if (len(choices[-1]) + count) * math.prod(map(len, choices[:-1])) > limits.PMUS:
                raise ValueError(f"expands past the limit of {limits.PMUS} PMUs")
            choices[-1] += map(str, range(int(ends[1]), int(ends[2]) + 1)) if ends else [item.strip()]
    return list(dict.fromkeys(map("".join, itertools.product(*choices))))


def _check_name(name: str, value: Value) -> None:
    if "/" in name or name.startswith(".") or not is_safe_path(name) or len(name.encode(errors="replace")) > 240:
        value.refuse(f"'{name[:60]}' cannot be a file's name")


def _changes(fields: dict[str, Value]) -> Changes:
    changes: Changes = {}
    for key, value in fields.items():
        if key in _FOLDERS and value.raw is None:
            changes[_FOLDERS[key] + "/"] = None
        elif key in _FOLDERS:
            for name, item in value.entries():
                _check_name(name, item)
                changes |= _event(name, item) if key == "events" else {f"{_FOLDERS[key]}/{name}": _item(key, item)}
        elif key != "type":
            changes[key] = _item(key, value)
    return changes


def _item(key: str, value: Value) -> str | None:
    if value.raw is None:
        return None
    if key == "formats":
        value.parsed(parse_format)
    if key in ("cpus", "cpumask"):
        value.parsed(parse_cpus)
    return value.text(numbers=key != "identifier")


def _event(name: str, value: Value) -> Changes:
    path = f"events/{name}"
    changes: Changes = dict.fromkeys([path, *(path + detail for detail in EVENT_DETAILS)])
    if value.raw is None:
        return changes
    fields = (
        {"terms": value}
        if isinstance(value.raw, str)
        else value.fields(("terms", "scale", "unit", "per_pkg", "snapshot"))
    )
    if "terms" not in fields:
        value.refuse("needs `terms`")
    changes[path] = fields["terms"].parsed(clean_terms)
    if "scale" in fields:
        fields["scale"].parsed(parse_scale)
    changes |= {f"{path}.{key}": fields[key].text() for key in ("scale", "unit") if key in fields}
    flags = [key for key in ("per_pkg", "snapshot") if key in fields and fields[key].flag()]
    return changes | {f"{path}.{key.replace('_', '-')}": "1" for key in flags}


def _change(files: dict[str, bytes], changes: Changes) -> None:
    for path, text in changes.items():
        if path == "identifier" or path.endswith("/"):  # one driver's file is ali_drw_pmu_identifier
            for name in [name for name in files if name.startswith(path) or (name.endswith(path) and "/" not in name)]:
                del files[name]
        if text is None:
            files.pop(path, None)
        else:
            files[path] = text.encode(errors="replace")


def _set_types(pmus: Pmus, names: list[str], value: Value) -> None:
    """Instances count up from the given type."""
    own = set(names)
    taken = {files.get("type"): name for name, files in pmus.items() if name not in own}
    for number, name in enumerate(names, value.parsed(parse_number)):
        pmus[name]["type"] = text = str(number).encode()
        if text in taken or number >> 32:
            value.refuse(
                f"{number} is already the type of {taken[text]}" if text in taken else "does not fit in 32 bits"
            )


def _assign_types(pmus: Pmus, names: list[str]) -> None:
    taken = {files.get("type") for files in pmus.values()}
    free = (text for number in itertools.count(_FIRST_DYNAMIC_TYPE) if (text := str(number).encode()) not in taken)
    for name in dict.fromkeys(names):
        usual = str(_USUAL_TYPES.get(name, "")).encode()
        pmus[name]["type"] = usual if usual and usual not in taken else next(free)
        taken.add(pmus[name]["type"])
