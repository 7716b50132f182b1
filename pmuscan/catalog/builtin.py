"""The built-in tables: facts only, one event a line. events/README.md describes the format."""

import functools
import os
import re

from pmuscan.catalog.entry import Contents, CounterCount, Entry, LazyEntries, Scope
from pmuscan.fileio.files import DiskFiles

LABEL = "built-in"
SYSTEM_TABLE = "sys"
STANDARD_TABLE = "standard"
COUNTERS_LINE = "# counters\t"

# A wheel has the tables inside the package, and a checkout beside it.
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
FOLDER = os.path.join(_PACKAGE if os.path.isdir(f"{_PACKAGE}/events") else os.path.dirname(_PACKAGE), "events")
FILES = DiskFiles(FOLDER)


@functools.cache
def builtin_standard() -> dict[str, dict[str, str]]:
    """The events that ArchStdEvent can name, on any architecture."""
    entries = {}
    for path in FILES.walk(""):
        if path.endswith(f"/{STANDARD_TABLE}.tsv"):
            for name, entry in read_builtin(path).events[Scope()].items():
                term, _, code = entry.terms.partition("=")
                entries[name] = {"EventName": name, "ConfigCode" if term == "config" else "EventCode": code}
    return entries


@functools.lru_cache(maxsize=1024)  # a check asks the same for each machine of a fleet
def builtin_encodings(family: str, name: str) -> list[str]:
    """The terms that a lower-case name has in any table of an architecture."""
    return re.findall(rf"\n{re.escape(name)}\t(\S+)", _all_tables(family))


@functools.lru_cache(maxsize=1)
def _all_tables(family: str) -> str:
    return "".join(map(_text, FILES.walk(family)))


def read_builtin(path: str) -> Contents:
    heading, *sections = _text(path).rstrip().split("\n[")
    scopes: dict[Scope, dict[str, str]] = {}
    topics: dict[Scope, dict[str, str]] = {}
    for section in sections:
        title, *lines = section.split("\n")
        topic, unit, compat = (part.partition("=")[2] for part in title[:-1].split("\t"))
        rows = dict([line.split("\t", 1) for line in lines])
        scopes.setdefault(Scope(unit, compat), {}).update(rows)
        topics.setdefault(Scope(unit, compat), {}).update(dict.fromkeys(rows, topic))
    contents = Contents()
    for line in heading.split("\n" + COUNTERS_LINE)[1:]:
        unit, general, fixed = line.split("\t")
        contents.counters[unit] = CounterCount(int(general), int(fixed))
    for scope, rows in scopes.items():
        contents.events[scope] = LazyEntries(rows, functools.partial(_entry, path, topics[scope]))
    return contents


def _text(path: str) -> str:
    with open(os.path.join(FOLDER, path), encoding="utf-8") as file:
        return file.read()


def _entry(path: str, topics: dict[str, str], name: str, row: str) -> Entry:
    terms, flags, facts, scale = f"{row}\t\t\t".split("\t")[:4]
    return Entry(name, terms, topics[name], scale, "d" in flags, "p" in flags, "q" in flags, "", "", path, facts)
