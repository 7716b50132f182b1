"""The `pmus` section of a YAML machine, as files."""

from __future__ import annotations

import itertools
import math
import re
from fnmatch import fnmatchcase

from pmuscan import limits
from pmuscan.abi.terms import parse_number
from pmuscan.errors import did_you_mean
from pmuscan.fileio.schema import Value
from pmuscan.roots.capture import Contents
from pmuscan.roots.cpufiles import present_cpus
from pmuscan.roots.machineslips import cpu_list, near_hint, typo_hint, warn_if_blank, warn_of_unknown_cpus
from pmuscan.roots.paths import DEVICES, FIXED_TYPES
from pmuscan.roots.pmufields import KEYS, PmuFiles, apply_changes, check_name, read_changes

_USUAL_TYPES = FIXED_TYPES | {"cpu": 4, "cpu_core": 4}
_FIRST_DYNAMIC_TYPE = 10
_MOST_HINTS = 20  # each search for a near name reads every name


def apply_pmus(contents: Contents, section: Value | None) -> None:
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
        self._hints = 0

    def apply(self, pattern: str, value: Value) -> None:
        names = self._names(pattern, value)
        if value.raw is None:
            self._remove(names, value)
            return
        fields = value.fields(KEYS)
        changes = list(read_changes(fields))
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
        apply_changes(changes, [self._pmus.setdefault(name, {}) for name in names])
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

    def _names(self, pattern: str, value: Value) -> list[str]:
        """A glob names PMUs that exist. A name in other letter case is the one that the extended machine has."""
        if "*" in pattern or "?" in pattern:
            found = [name for name in self._pmus if fnmatchcase(name.lower(), pattern.lower())]
            return found or value.refuse("matches no PMU")
        try:
            names = expand_ranges(pattern)
        except ValueError as error:
            value.refuse(str(error))
        for name in names:
            check_name(name, value)
        spelt = (name if name in self._pmus else self._spellings.get(name.lower(), name) for name in names)
        return list(dict.fromkeys(spelt))

    def _remove(self, names: list[str], value: Value) -> None:
        for name in names:
            if name not in self._pmus:
                hint = near_hint(name, self._pmus) or "; write {} for a PMU with only a type"
                value.refuse(f"an empty value removes a PMU, but there is no {name}{hint}")
            self._owners.pop(self._pmus.pop(name).get("type", b""), None)
        warn_if_blank(value)

    def _warn_if_misspelt(self, name: str, value: Value) -> None:
        """For a new PMU that is described as a change to an old one would be. A further instance is no slip."""
        self._hints += 1
        if self._hints > _MOST_HINTS:
            return
        stem = name.rstrip("0123456789")
        others = [old for old in self._inherited if old in self._pmus and old.rstrip("0123456789") != stem]
        # Specs take imc_0 for uncore_imc_0, cpu for a hybrid machine's cores, and [01]; a description does not.
        globs = (f"uncore_{name}", f"uncore_{name}_[0-9]*", f"{name}_*", name)
        meant = [old for old in others if any(fnmatchcase(old, glob) for glob in globs)]
        if hint := did_you_mean(meant[:1]) or typo_hint(name, others) or near_hint(name, others, closely=True):
            value.warn(f"adds a new PMU, which has no formats{hint}")

    def _set_types(self, names: list[str], value: Value) -> None:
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
