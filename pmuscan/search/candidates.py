"""A machine's events and metrics as things to rank: each name once, with what its words mean."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

from pmuscan.resolve import generic
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.specs import named_events
from pmuscan.resolve.support import SUPPORTED, UNSUPPORTED
from pmuscan.search.glossary import Word, glossary
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.metrics.bindings import Metric

# How well a meaning answers a query, by where it stands.
NAMED, IMPLIED, DESCRIBED, FILED = 1.0, 0.9, 0.65, 0.4
# What is added to the score, where 1 is as much as one word too many in a name.
_STD, _GENERIC, _CORE, _DRIVER_NAMED, _METRIC, _DOUBTFUL = 3.5, 1.2, 0.8, 0.3, 0.3, -0.3
_GENERIC_NAMES = frozenset((*generic.CORE_EVENTS, *generic.SOFTWARE_EVENTS))


class Hit(NamedTuple):
    """One answer of a search. Use the fields by name; their order may change."""

    kind: Literal["event", "metric"]
    name: str  # as `encode` or `-M` takes it
    pmus: tuple[str, ...]
    description: str = ""


class Candidate(NamedTuple):
    hit: Hit
    name: str  # in lower case, without its PMU
    words: list[Word]  # of its name
    credits: dict[str, float]  # for each meaning that it has
    standing: float


def candidates(events: Iterable[EventInfo], metrics: Iterable[Metric], pmus: Mapping[str, Pmu]) -> list[Candidate]:
    return [*_metrics(metrics), *_events(events, pmus)]


def _metrics(metrics: Iterable[Metric]) -> Iterator[Candidate]:
    named: dict[str, list[Metric]] = {}
    for metric in metrics:
        named.setdefault(metric.name, []).append(metric)
    for name, rows in named.items():
        hit = Hit("metric", name, tuple(dict.fromkeys(row.pmu for row in rows)), rows[0].description)
        yield _candidate(hit, name, "", " ".join(rows[0].groups), _STD if name.startswith("std.") else _METRIC)


def _events(events: Iterable[EventInfo], pmus: Mapping[str, Pmu]) -> Iterator[Candidate]:
    for spec, family, infos in named_events((info for info in events if info.support.status != UNSUPPORTED), pmus):
        first, owners = infos[0], dict.fromkeys(pmu for info in infos for pmu in info.pmus)
        description = next(filter(None, (info.description or info.long_description for info in infos)), "")
        if family:
            standing = _DRIVER_NAMED if first.source == "sysfs" else 0.0
        elif first.name.lower() not in _GENERIC_NAMES:
            standing = _CORE
        else:  # most CPUs lack some of the generic cache events, and only the kernel can tell which
            standing = _DOUBTFUL if first.topic == "legacy cache" and first.support.status != SUPPORTED else _GENERIC
        hit = Hit("event", spec, tuple(owners), description)
        yield _candidate(hit, first.name or family, family, first.topic, standing)


def _candidate(hit: Hit, name: str, pmu: str, topic: str, standing: float) -> Candidate:
    words, also = glossary().words(name), glossary().also
    named = [meaning for word in words for meaning in word]
    described = _meanings(hit.description) - glossary().broad  # such as "per thousand instructions"
    credits = dict.fromkeys(_meanings(topic), FILED) | dict.fromkeys(described, DESCRIBED)
    for meaning in (*named, *_meanings(pmu)):
        credits |= dict.fromkeys((meaning, *also.get(meaning, ())), IMPLIED)
    return Candidate(hit, name.lower(), words, credits | dict.fromkeys(named, NAMED), standing)


@functools.lru_cache(maxsize=1024)  # variants share their topic, PMU and often their description
def _meanings(text: str) -> frozenset[str]:
    return glossary().meanings(text)
