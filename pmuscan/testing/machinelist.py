"""The `machines` of a check file. Each is opened only when its turn comes, so that a fleet is never all in memory."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import RootError, did_you_mean, near_names
from pmuscan.fileio.schema import Value
from pmuscan.roots.paths import MODEL, PRESET
from pmuscan.roots.root import Modeller, Root, open_described, open_root
from pmuscan.roots.stored import preset_names, relative_to


class Listed(NamedTuple):
    name: str
    source: str | None  # None where `value` describes the machine
    value: Value

    def open(self, model: Modeller) -> Root:
        if self.source is None:
            return open_described(self.value, self.name, model)
        try:
            return open_root(self.source, model)
        except RootError as error:
            self.value.refuse(str(error))


def read_machines(section: Value, catalogs: Sequence[Catalog]) -> Iterator[Listed]:
    """A mapping gives names. In a list, which may hold globs, a machine is named after its file."""
    if isinstance(section.raw, Mapping):
        for name, value in section.entries():
            yield Listed(name, None if isinstance(value.raw, Mapping) else relative_to(value.text(), value.path), value)
        return
    sources: dict[str, str] = {}
    for item in section.items():
        for source in _expand(item, catalogs):
            if (name := _name_of(source)) not in sources:
                yield Listed(name, source, item)
            if sources.setdefault(name, source) != source:
                item.refuse(f"two machines would be named {name}; use a mapping to name them")


def _name_of(source: str) -> str:
    file = os.path.basename(source.removeprefix(PRESET).removeprefix(MODEL).rstrip("/"))
    return re.sub(r"\.(ya?ml|json|snap(shot)?|txt)$", "", file)


def _expand(item: Value, catalogs: Sequence[Catalog]) -> list[str]:
    text = item.text()
    if not is_glob(text):
        return [relative_to(text, item.path)]
    if text.startswith(PRESET):
        found = [PRESET + name for name in preset_names() if fnmatchcase(PRESET + name, text.lower())]
    elif text.startswith(MODEL):
        from pmuscan.catalog.locations import builtin_catalog
        from pmuscan.resolve.cpunames import list_cpus

        found = [MODEL + cpu.name for cpu in list_cpus([builtin_catalog(), *catalogs], text.removeprefix(MODEL))]
    else:
        names = glob.glob(os.path.expanduser(text), root_dir=os.path.dirname(item.path) or ".")
        found = [relative_to(name, item.path) for name in sorted(names)]
    return found or item.refuse(f"{text} matches no machine")


def select_machines(patterns: Value, sources: Mapping[str, str | None]) -> set[str]:
    """By name or glob. A preset or a model also answers to the text that lists it, such as cpu:amdzen*."""
    chosen: set[str] = set()
    for pattern in patterns.items():
        text = pattern.text()
        spellings = sources if text.startswith((PRESET, MODEL)) else {}
        found = [
            name
            for name in sources
            if name == text or fnmatchcase(name, text) or fnmatchcase(spellings.get(name) or name, text)
        ]
        hint = "" if found else did_you_mean(near_names(text, sources, 1))
        chosen.update(found or pattern.refuse(f"'{text}' matches no machine, so it tests nothing{hint}"))
    return chosen
