"""The metrics that some patterns ask for, and their groups."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pmuscan.abi.pmunames import is_glob, natural_key
from pmuscan.metrics.bindings import Metric, Metrics, groups_of
from pmuscan.metrics.formulas import Key
from pmuscan.resolve.selectors import Search


def list_metrics(index: Metrics, patterns: Sequence[str], *, unavailable: bool = False) -> list[Metric]:
    metrics = map(index.metric, sorted(_matching(index, patterns)))
    return [metric for metric in metrics if unavailable or metric.available]


def _matching(index: Metrics, patterns: Sequence[str]) -> set[Key]:
    """Several names, groups and globs each add their metrics, while other words narrow the choice."""
    names = {key: [key[0], *map(str.lower, groups_of(entry))] for key, entry in index.entries.items()}

    def found(words: Sequence[str]) -> set[Key]:
        search = Search(words)
        return {key for key, entry in index.entries.items() if search.matches(names[key], entry.description)}

    words = [word for pattern in patterns for word in pattern.lower().replace(",", " ").split()]
    exact = {name for own in names.values() for name in own}.intersection(words)
    globs = [word for word in words if is_glob(word)]
    if exact and len(exact) + len(globs) > 1:
        chosen = {key for key in names if exact.intersection(names[key])} | (found(globs) if globs else set())
        return chosen & found([word for word in words if word not in exact and word not in globs])
    if together := found(words):
        return together
    each = [found([word]) for word in words]
    return set().union(*each) if all(each) else set()


def metric_groups(metrics: Iterable[Metric]) -> dict[str, list[str]]:
    """The names in each group. As in -M, a group's letter case does not matter."""
    spellings: dict[str, str] = {}
    groups: dict[str, dict[str, None]] = {}
    for metric in metrics:
        for group in metric.groups:
            groups.setdefault(spellings.setdefault(group.lower(), group), {})[metric.name] = None
    return {name: list(groups[name]) for name in sorted(groups, key=lambda name: natural_key(name.lower()))}
