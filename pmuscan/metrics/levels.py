"""Which metrics make up a core type's top-down tree, and where each stands in it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from pmuscan.catalog.units import ANY_CORE
from pmuscan.errors import PmuscanError
from pmuscan.metrics.bindings import Metrics, groups_of
from pmuscan.metrics.formulas import Key, is_standard
from pmuscan.metrics.literals import Coverage
from pmuscan.metrics.wording import HOW_TO_ADD, NO_CORE_PMU

_STANDARD_GROUP = "std_topdown"
_LEVEL_GROUP = re.compile(r"(?:topdown_?l|pipelinel)(\d)")  # AMD's groups are PipelineL1 and PipelineL2
_ARM_GROUPS = ("topdown_frontend", "topdown_backend")  # these give no level, which the names then tell
# For tables that do not name a metric's parent. The rest are found by the start of their names.
_PARENTS = {
    "fetch_latency": "frontend", "fetch_bandwidth": "frontend", "branch_mispredict": "bad_speculation",
    "branch_mispredicts": "bad_speculation", "machine_clears": "bad_speculation", "core": "backend",
    "memory": "backend", "frontend_cache": "frontend_mem_cache", "backend_cache": "backend_mem_cache",
}  # fmt: skip


class Position(NamedTuple):
    level: int
    parent: str | None


def topdown_positions(index: Metrics, depth: int, coverage: Coverage) -> tuple[dict[Key, Position], list[str]]:
    """The metrics down to this level, for each core type, and warnings of the levels that cannot be had."""
    if depth < 1:
        raise PmuscanError(f"top-down levels start at 1, not {depth}")
    positions: dict[Key, Position] = {}
    warnings, refusals = [], []
    for owner in [pmu.name for pmu in index.hardware.core_pmus] or [ANY_CORE]:
        groups = {key: _lower_groups(index, key) for key in index.entries if key[1] == owner}
        standard = {key: Position(1, None) for key in groups if _STANDARD_GROUP in groups[key]}
        vendor = _vendor_tree(index, groups)
        # A guest may have the vendor's table but lack the events of its level 1, where std has other ways.
        tree = next((tree for tree in (vendor, standard) if _has_top(index, tree, coverage)), None)
        if tree is None:
            problems = (index.formulas.needs(key, coverage).problem for key in (*standard, *vendor))
            refusals.append(f"no top-down on {owner}: {next(filter(None, problems), f'no metrics; {HOW_TO_ADD}')}")
            continue
        deepest = max(position.level for position in tree.values())
        if depth > deepest:
            cause = "the table has no deeper one that works here" if vendor else f"for deeper ones, {HOW_TO_ADD}"
            warnings.append(f"top-down on {owner} stops at level {deepest}; {cause}")
        positions |= {key: position for key, position in tree.items() if position.level <= depth}
    if not positions:
        raise PmuscanError("; ".join(refusals) if index.hardware.core_pmus else f"no top-down: {NO_CORE_PMU}")
    return positions, refusals + warnings


def _lower_groups(index: Metrics, key: Key) -> list[str]:
    return [group.lower() for group in groups_of(index.entries[key])]


def _has_top(index: Metrics, tree: Mapping[Key, Position], coverage: Coverage) -> bool:
    return any(place.level == 1 and not index.formulas.needs(key, coverage).problem for key, place in tree.items())


def _vendor_tree(index: Metrics, groups: Mapping[Key, list[str]]) -> dict[Key, Position]:
    levels: dict[Key, int | None] = {}
    for key, own in groups.items():
        numbers = [int(found[1]) for group in own if (found := _LEVEL_GROUP.fullmatch(group))]
        # Some of Intel's tables put a few plain figures, such as the IPC, in TopdownL1.
        if (numbers or set(own).intersection(_ARM_GROUPS)) and not is_standard(key) and "_info_" not in key[0]:
            levels[key] = min(numbers, default=None)
    stems = {_stem(key[0]): key for key in levels}
    tree: dict[Key, Position] = {}
    # Parents first: by level, and else by the length of the name, in which Arm's `X_cache_*` is below `X_mem_cache`.
    for key in sorted(levels, key=lambda key: (levels[key] or 10, key[0].count("_"), "_mem_" not in key[0])):
        level = levels[key]
        named = [(group.removesuffix("_group"), key[1]) for group in groups[key] if group.endswith("_group")]
        words = _stem(key[0]).split("_")
        starts = ("_".join(words[:length]) for length in range(len(words), 0, -1))
        by_name = [stems[stem] for start in starts for stem in (_PARENTS.get(start), start) if stem in stems]
        above = (other for other in (*named, *by_name) if other in tree and (not level or tree[other].level < level))
        if parent := next(above, None):
            tree[key] = Position(level or tree[parent].level + 1, index.entries[parent].name)
        else:
            tree[key] = Position(level or 2, None)
    return tree


def _stem(name: str) -> str:
    return name.removesuffix("_bound")
