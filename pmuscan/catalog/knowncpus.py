"""The CPUs that catalogs have tables for, each with an id that selects it. No table is parsed."""

import contextlib
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.patterns import PatternError, bracket_end, matches
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, MapfileRow, MappedCatalog, MappedFolder, cpuid_matches

# Tried first, for the rows whose first match would look like no real part.
_USUAL_IDS = (
    "GenuineIntel-6-55-4", "GenuineIntel-6-55-7", "AuthenticAMD-23-1-1", "AuthenticAMD-23-31-0", "AuthenticAMD-25-1-1",
    "AuthenticAMD-25-11-1", "AuthenticAMD-26-2-1", "AuthenticAMD-26-50-0", "0x004d0200", "0x004e1202", "0x00800200",
    "IBM,2097,704,E12,1.1,002f", "IBM,2817,704,M15,1.2,002f", "IBM,2827,704,H20,1.3,002f", "IBM,2964,704,N30,1.4,002f",
    "IBM,3906,704,M01,3.5,002f", "IBM,8561,704,T01,3.6,002f", "IBM,3931,704,A01,3.7,002f", "IBM,9175,704,ME1,3.8,002f",
)  # fmt: skip
_SAMPLES = 200
_ALPHABET = "0123456789ABCDEFabcdefxGHIJKLMNOPQRSTUVWXYZ,.-"
_QUANTIFIER = re.compile(r"[*+?]|\{(\d*)(,?)(\d*)\}")


class KnownCpu(NamedTuple):
    name: str  # the table's path in its mapfile: sapphirerapids, arm/neoverse-n1; of intel/perfmon, its folder
    family: str | None
    cpuid: str
    patterns: tuple[str, ...]
    catalog: Catalog
    tables: tuple[Table, ...]


def known_cpus(catalogs: Iterable[Catalog]) -> list[KnownCpu]:
    """In the order of catalogs and rows, so a name can come twice. A broken mapfile is told by the CPUs it is for."""
    found: list[KnownCpu] = []
    for catalog in catalogs:
        for folder in catalog.folders if isinstance(catalog, MappedCatalog) else ():
            if not folder.fault:
                found += _cpus_of(catalog, folder)
    return found


def _cpus_of(catalog: Catalog, folder: MappedFolder) -> Iterator[KnownCpu]:
    named: dict[str, dict[MapfileRow, Table]] = {}
    for row in folder.event_rows:
        if table := folder.table(row):
            path = row.path.strip("/").removeprefix("./")
            named.setdefault(path.partition("/")[0] if folder.is_perfmon else path, {})[row] = table
    for name, tables in named.items():
        if name not in folder.sample_ids:
            folder.sample_ids[name] = _id_for(folder, list(tables))
        if cpuid := folder.sample_ids[name]:
            family = folder.family or arch_family(arch_of_cpuid(cpuid))
            patterns = tuple(dict.fromkeys(row.pattern for row in tables))
            yield KnownCpu(name, family, cpuid, patterns, catalog, tuple(dict.fromkeys(tables.values())))


def _id_for(folder: MappedFolder, rows: Sequence[MapfileRow]) -> str | None:
    """None where earlier rows take every id that was tried."""
    for row in rows:
        earlier = [] if folder.is_perfmon else folder.rows[: folder.rows.index(row)]
        with contextlib.suppress(PatternError):
            for cpuid in _candidates(row.pattern):
                family = folder.family or arch_family(arch_of_cpuid(cpuid))
                if _is_for(row, cpuid, family) and not any(_is_for(other, cpuid, family) for other in earlier):
                    return cpuid
    return None


def _candidates(pattern: str) -> Iterator[str]:
    cpuid_matches(pattern, "", None)  # sample() takes only a valid regex
    yield from _USUAL_IDS
    for chance in itertools.chain([None], itertools.repeat(random.Random(0), _SAMPLES)):
        cpuid = sample(pattern, chance)
        yield f"{cpuid}-0" if cpuid.count("-") == 2 and arch_of_cpuid(cpuid) == "x86_64" else cpuid


def _is_for(row: MapfileRow, cpuid: str, family: str | None) -> bool:
    try:
        return cpuid_matches(row.pattern, cpuid, family)
    except PatternError:
        return False


def sample(pattern: str, chance: random.Random | None = None) -> str:
    """A text that a valid POSIX regex matches. Without `chance`, it takes the first of every choice."""

    def pick(choices: int) -> int:
        return chance.randrange(choices) if chance else 0

    branches: list[list[tuple[str, int]]] = [[]]
    for atom, low, high in _atoms(pattern):
        if atom == "|":
            branches.append([])
        else:
            branches[-1].append((atom, low + pick(high - low + 1)))
    text = ""
    for atom, count in branches[pick(len(branches))]:
        for _ in range(count if len(text) < 100 else 0):
            if atom.startswith("("):
                text += sample(atom[1:-1], chance)
            elif atom == "." or atom.startswith("["):
                chars = [char for char in _ALPHABET if matches(atom, char)] or ["?"]
                text += chars[pick(len(chars))]
            elif atom not in "^$":
                text += atom[-1]
    return text


def _atoms(pattern: str) -> Iterator[tuple[str, int, int]]:
    """Each top-level atom, with how often it may repeat."""
    start = at = depth = 0
    while at < len(pattern):
        char = pattern[at]
        depth += (char == "(") - (char == ")")
        at = bracket_end(pattern, at) if char == "[" else at + 1 + (char == "\\")
        if depth:
            continue
        atom, low, high = pattern[start:at], 1, 1
        while found := _QUANTIFIER.match(pattern, at):
            low = {"*": 0, "?": 0, "+": 1}[found[0]] if len(found[0]) == 1 else int(found[1] or 0)
            high = 1 if found[0] == "?" else max(int(found[3]), low) if found[3] else low + 2 * (found[2] != "")
            at = found.end()
        yield atom, low, high
        start = at
