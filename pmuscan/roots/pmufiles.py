"""The `pmus` section of a YAML machine, as files.

A likely typo costs only a warning, as files that have one have always opened.
"""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from pmuscan import limits
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.formats import parse_format
from pmuscan.abi.terms import EVENT_DETAILS, clean_terms, parse_number, parse_scale, term_names
from pmuscan.fileio.files import is_safe_path
from pmuscan.fileio.located import DocValue
from pmuscan.roots.capture import Contents
from pmuscan.roots.cpufiles import cpu_list, present_cpus, warn_of_thousands, warn_of_unknown_cpus
from pmuscan.roots.paths import DEVICES, FIXED_TYPES
from pmuscan.wording import did_you_mean, near_names, one_typo_away

_USUAL_TYPES = FIXED_TYPES | {"cpu": 4, "cpu_core": 4}
_FIRST_DYNAMIC_TYPE = 10


def apply_pmus(contents: Contents, section: DocValue | None) -> None:
    if section is not None and section.raw is None:
        section.warn("is empty, so it changes nothing")
    elif section is not None:
        pmus = _Pmus(contents)
        for pattern, value in section.entries():
            pmus.apply(pattern, value)
        pmus.put_back(contents)


class _Pmus:
    """Takes the PMUs' files out of a machine, to change them by name."""

    def __init__(self, contents: Contents) -> None:
        self._pmus: dict[str, PmuFiles] = {}
        for path in [path for path in contents if path.startswith(DEVICES + "/") and path != DEVICES + "/"]:
            name, _, inner = path[len(DEVICES) + 1 :].partition("/")
            self._pmus.setdefault(name, {})[inner] = contents.pop(path)
        self._inherited = list(self._pmus)
        self._spellings = {name.lower(): name for name in (*_USUAL_TYPES, "cpu_atom", *self._pmus)}
        self._owners = {files["type"]: name for name, files in self._pmus.items() if "type" in files}
        self._added: list[str] = []
        self._new_spellings: dict[str, str] = {}
        self._files = len(contents)
        self._cpus = set(present_cpus(contents))

    def apply(self, pattern: str, value: DocValue) -> None:
        names = self._names(pattern, value)
        if value.raw is None:
            self._remove(names, value)
            return
        fields = value.fields(_KEYS)
        changes = list(_read_changes(fields))
        new = [name for name in names if name not in self._pmus]
        self._files += len(names) * (len(changes) + 1)
        if self._files > limits.MACHINE_FILES or len(self._pmus) + len(new) > limits.PMUS:
            value.refuse(f"expands past the limit of {limits.PMUS} PMUs or {limits.MACHINE_FILES} files")
        if new and "formats" not in fields and "type" not in fields:
            self._warn_if_misspelt(new[0], value)
        for mask in (fields[key] for key in ("cpus", "cpumask") if key in fields and fields[key].raw is not None):
            warn_of_unknown_cpus(mask, cpu_list(mask), self._cpus)
        for name in new:
            if (first := self._new_spellings.setdefault(name.lower(), name)) != name and first in self._pmus:
                value.warn(f"{name} and {first} are two PMUs, though they differ only in letter case")
        self._added += new
        _apply_changes(changes, [self._pmus.setdefault(name, {}) for name in names])
        if "type" in fields:
            self._set_types(names, fields["type"])

    def put_back(self, contents: Contents) -> None:
        numbers = (str(number).encode() for number in itertools.count(_FIRST_DYNAMIC_TYPE))
        free = (text for text in numbers if text not in self._owners)
        for name in self._added:
            if name in self._pmus and "type" not in self._pmus[name]:
                usual = str(_USUAL_TYPES.get(name, "")).encode()
                self._pmus[name]["type"] = text = usual if usual and usual not in self._owners else next(free)
                self._owners[text] = name
        for name, files in self._pmus.items():
            contents.update((f"{DEVICES}/{name}/{inner}", data) for inner, data in files.items())

    def _names(self, pattern: str, value: DocValue) -> list[str]:
        """A glob names PMUs that exist. A name in other letter case is the one that the extended machine has."""
        if "*" in pattern or "?" in pattern:
            found = [name for name in self._pmus if fnmatchcase(name.lower(), pattern.lower())]
            return found or value.refuse("matches no PMU")
        with value.blamed():
            names = expand_ranges(pattern)
        for name in names:
            _check_name(name, value)
        spelt = (name if name in self._pmus else self._spellings.get(name.lower(), name) for name in names)
        return list(dict.fromkeys(spelt))

    def _remove(self, names: list[str], value: DocValue) -> None:
        for name in names:
            if name not in self._pmus:
                hint = did_you_mean(near_names(name, self._pmus, 1)) or "; write {} for a PMU with only a type"
                value.refuse(f"an empty value removes a PMU, but there is no {name}{hint}")
            self._owners.pop(self._pmus.pop(name).get("type", b""), None)
        warn_if_blank(value)

    def _warn_if_misspelt(self, name: str, value: DocValue) -> None:
        """For a new PMU that is described as a change to an old one would be. A further instance is no typo."""
        stem = name.rstrip("0123456789")
        others = [old for old in self._inherited if old in self._pmus and old.rstrip("0123456789") != stem]
        # Specs take imc_0 for uncore_imc_0, cpu for a hybrid machine's cores, and [01]; a description does not.
        globs = (f"uncore_{name}", f"uncore_{name}_[0-9]*", f"{name}_*", name)
        meant = [old for old in others if any(fnmatchcase(old, glob) for glob in globs)]
        if hint := did_you_mean(meant[:1] or one_typo_away(name, others)):
            value.warn(f"adds a new PMU, which has no formats{hint}")

    def _set_types(self, names: list[str], value: DocValue) -> None:
        """Instances count up from the given type."""
        for name in names:
            self._owners.pop(self._pmus[name].get("type", b""), None)
        for number, name in enumerate(names, value.parsed(parse_number)):
            self._pmus[name]["type"] = text = str(number).encode()
            if number >> 32:
                value.refuse("does not fit in 32 bits")
            if self._owners.setdefault(text, name) != name:
                value.refuse(f"{number} is already the type of {self._owners[text]}")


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


_KEYS = ("type", "cpus", "cpumask", "alias", "identifier", "caps", "formats", "events")
_FOLDERS = {"caps": "caps/", "formats": "format/", "events": "events/"}
_EVENT_KEYS = ("terms", "scale", "unit", "per_pkg", "snapshot")
_SELECTING_TERMS = {"event", "eventid", "config", "type"}
_NUMERIC_CAPS = ("max_precise", "branches", "branch_counter_nr", "branch_counter_width", "slots", "threshold_max")


PmuFiles = dict[str, bytes]  # by path inside the PMU's folder


class _Edit(NamedTuple):
    folder: str  # such as "caps/", or "" for the PMU's own
    name: str  # "" for all of the folder
    texts: Mapping[str, str]  # by the ending of the file's name; a removal has none
    value: DocValue


def _check_name(name: str, value: DocValue) -> None:
    if "/" in name or name.startswith(".") or not is_safe_path(name) or len(name.encode(errors="replace")) > 240:
        value.refuse(f"'{name[:60]}' cannot be a file's name")


def _read_changes(fields: dict[str, DocValue]) -> Iterator[_Edit]:
    for key, value in fields.items():
        if key in _FOLDERS and value.raw is None:
            yield _Edit(_FOLDERS[key], "", {}, value)
        elif key in _FOLDERS:
            spellings: dict[str, str] = {}
            for name, item in value.entries():
                _check_name(name, item)
                if (first := spellings.setdefault(name.lower(), name)) != name:
                    item.warn(f"differs from {first} only in letter case, which a spec ignores")
                yield _Edit(_FOLDERS[key], name, _texts(key, item), item)
                if key == "caps" and item.raw is not None:
                    warn_unless_number(item, must_be=name.lower() in _NUMERIC_CAPS)
        elif key != "type":
            yield _Edit("", key, _texts(key, value), value)


def _texts(key: str, value: DocValue) -> dict[str, str]:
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


def _event_texts(value: DocValue) -> dict[str, str]:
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


def _apply_changes(changes: list[_Edit], pmus: list[PmuFiles]) -> None:
    """A name in other letter case is the one that the PMU has."""
    found = [False] * len(changes)
    earlier = list(pmus[0])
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
        _warn_of_typos(change, was_found, earlier, pmus[0])


def _replaced(change: _Edit, path: str, files: PmuFiles) -> list[str]:
    if not change.name:
        return [old for old in files if old.startswith(change.folder)]
    if path == "identifier":  # one driver's file is ali_drw_pmu_identifier
        return [old for old in files if old.endswith(path) and "/" not in old]
    endings = ("", *EVENT_DETAILS) if change.folder == "events/" else ("",)
    return [path + ending for ending in endings if path + ending in files]


def _warn_of_typos(change: _Edit, was_found: bool, earlier: list[str], files: PmuFiles) -> None:
    value, folder = change.value, change.folder
    neighbours = [path.removeprefix(folder) for path in earlier if folder and path.startswith(folder)]
    if not change.texts and was_found:
        warn_if_blank(value)
    elif not change.texts:
        value.warn(f"removes nothing, as the PMU has none{did_you_mean(near_names(change.name, neighbours, 1))}")
    elif not was_found and (hint := did_you_mean(one_typo_away(change.name, neighbours))):
        value.warn(f"adds a new {folder.rstrip('s/')}{hint}")
    elif not was_found and folder == "caps/" and change.name != change.name.lower():
        value.warn(f"the kernel spells caps in lower case{did_you_mean([change.name.lower()])}")
    elif folder == "events/" and _SELECTING_TERMS.isdisjoint(term_names(change.texts[""])):
        code = "event" if "format/event" in files else "eventid"
        if f"format/{code}" in files:
            value.warn(f"gives no code, so it is {code} 0; write {code}=0 if that is meant")


def warn_if_blank(removal: DocValue) -> None:
    """A key whose lines were all commented out reads as null."""
    if removal.is_blank:
        removal.warn("is empty, which removes it; write null if that is meant")


def warn_unless_number(value: DocValue, *, must_be: bool) -> None:
    """Where text is allowed too, only a number with commas is a typo."""
    text = value.text().strip()
    if re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", text):
        value.warn(f"'{text[:40]}' is not a number; write it without commas")
    elif must_be and not re.fullmatch(r"-?[0-9]+|0[xX][0-9a-fA-F]+", text):
        value.warn(f"'{text[:40]}' is not a number, but the kernel writes one here")
