"""The words of -M and a top-down level, as the metrics to count and their events.

A word may define a metric on the spot, as in `miss=branch-misses/branches`, with events spelt as for -e. In a table's
formula `-`, `/` and `,` have other uses, so the machine's own names decide which is meant, and the rest is escaped.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from pmuscan import limits
from pmuscan.abi.pmunames import is_glob
from pmuscan.catalog.entry import ANY_CORE, MetricEntry, split_scale_unit
from pmuscan.errors import PmuscanError
from pmuscan.metrics.bindings import HOW_TO_ADD, Metrics, groups_of
from pmuscan.metrics.expressions import ExpressionError, parse_expression
from pmuscan.metrics.formulas import NO_CORE_PMU, Key, Needs, Variant, is_standard, tool_name, with_parameter
from pmuscan.metrics.literals import SYSTEM_WIDE, TSC, Coverage
from pmuscan.resolve.selectors import pmus_named
from pmuscan.spec.event import Event, count_key
from pmuscan.spec.syntax import MODIFIERS
from pmuscan.wording import did_you_mean, near_names, some_of

TSC_EVENT = "msr/tsc/"
Position = tuple[int, str | None]  # in the top-down tree: the level, and the parent's name
_STANDARD_GROUP, _STALLS_GROUP = "std_topdown", "std_stalls"
_LEVEL_GROUP = re.compile(r"(?:topdown_?l|pipelinel)(\d)")  # AMD's groups are PipelineL1 and PipelineL2
_ARM_GROUPS = ("topdown_frontend", "topdown_backend")  # these give no level, which the names then tell
# For tables that do not name a metric's parent. The rest are found by the start of their names.
_PARENTS = {
    "fetch_latency": "frontend", "fetch_bandwidth": "frontend", "branch_mispredict": "bad_speculation",
    "branch_mispredicts": "bad_speculation", "machine_clears": "bad_speculation", "core": "backend",
    "memory": "backend", "frontend_cache": "frontend_mem_cache", "backend_cache": "backend_mem_cache",
}  # fmt: skip
_HEAD = re.compile(r"\s*([\w.\-]+)\s*=")
# A number, a literal, or a name in the tables' own spelling.
_READY = re.compile(r"[\d.]+(?:[eE][-+]?\d+)?(?![\w.:])|#[\w.]+|[\w.:]+(?:@[^@\s]*@\w*|(?:\\.[\w.:]*)+)")
_WORD = re.compile(r"[\w.:]+(?:-[\w.:]+){0,8}")
_TERMS = re.compile(rf"/([^/\s()]*)/[{MODIFIERS}]*(?![\w.])")


class ChosenMetric(NamedTuple):
    name: str
    pmu: str
    events: tuple[Event, ...]  # what to count for it, on every PMU; a top-down event's leader is not among them
    problem: str  # why counting would give it no value; it then has no events
    unit: str
    scale: float
    entry: MetricEntry
    key: Key
    variant: Variant
    needs: Needs
    level: int | None = None
    parent: str | None = None


def choose(
    index: Metrics, names: Sequence[str] = (), topdown: int | None = None, coverage: Coverage = SYSTEM_WIDE
) -> tuple[list[ChosenMetric], list[str]]:
    """With warnings. A metric that was named stays even if it is unavailable; one that a group brought does not."""
    positions, warnings = topdown_positions(index, topdown, coverage) if topdown is not None else ({}, [])
    keys = dict.fromkeys(positions)
    for name, formula in _split_words(index, names).items():
        named, members = _lookup(index, name) if formula is None else (_define(index, name, formula, coverage), [])
        usable = [key for key in members if index.formulas.needs(key, coverage).available]
        if usable and (dropped := {index.entries[key].name for key in set(members).difference(usable, named)}):
            hint = f"`pmuscan metrics --all '{name}'` says why"
            warnings.append(f"{name}: unavailable on this machine or core type: {some_of(sorted(dropped))}; {hint}")
        keys |= dict.fromkeys([*named, *(usable or members)])
    chosen = []
    for key in keys:
        level, parent = positions.get(key, (None, None))
        chosen += [metric._replace(level=level, parent=parent) for metric in bind(index, key, coverage)]
    return list(without_twins(chosen)), warnings


def bind(index: Metrics, key: Key, coverage: Coverage) -> list[ChosenMetric]:
    """One metric, or one for each chip or core where its formula has a '?'."""
    formulas, entry = index.formulas, index.formulas.entries[key]
    needs = formulas.needs(key, coverage)
    scale, unit = split_scale_unit(entry.scale_unit)
    bound = []
    for parameter in needs.parameters:
        own = needs._replace(events=tuple(with_parameter(spec, parameter) for spec in needs.written))
        # The rate of the TSC is its count over its time, where the machine's files do not give it.
        specs = (*own.events, TSC_EVENT) if needs.has_tsc and formulas.literal(TSC) is None else own.events
        events = {count_key(event): event for spec in specs for event in formulas.events_of(spec) if event.cpus != ()}
        name = entry.name if parameter is None else f"{entry.name}_{parameter}"
        counted = () if needs.problem else tuple(events.values())
        variant = Variant(coverage, parameter)
        bound.append(ChosenMetric(name, key[1], counted, needs.problem, unit, scale, entry, key, variant, own))
    return bound


def without_twins(metrics: Iterable[ChosenMetric]) -> Iterator[ChosenMetric]:
    """A metric for any core that reads no core's events is the same on each core type, so it is given once."""
    twins: dict[object, list[ChosenMetric]] = {}
    for metric in metrics:
        twins.setdefault((metric.name, metric.entry, metric.needs, metric.level), []).append(metric)
    for first, *others in twins.values():
        if others and not first.problem and first.level is None:
            yield first._replace(pmu=ANY_CORE)
        else:
            yield from (first, *others)


def _split_words(index: Metrics, given: Iterable[str]) -> dict[str, str | None]:
    """Each name, with its formula if it is being defined. Commas part them, except within an event or a function."""
    words: dict[str, str | None] = {}
    for rest in given:
        while rest:
            if head := _HEAD.match(rest):
                name = head[1]
                formula, rest = _formula(index, rest[head.end() :], words)
            else:
                (name, _, rest), formula = rest.partition(","), None
            if name.strip() and words.setdefault(name.strip(), formula) != formula:
                raise PmuscanError(f"the metric {name.strip()[:200]} is given twice, with different formulas")
    return words


def _define(index: Metrics, name: str, formula: str, coverage: Coverage) -> list[Key]:
    """Its key on each core type that has its events. No name finds these, so the machine's own metrics stay as is."""
    try:
        parse_expression(formula)
    except ExpressionError as error:
        raise PmuscanError(f"the formula of {name[:200]}, '{formula[:200]}': {error}") from None
    owners = [pmu.name for pmu in index.hardware.core_pmus] or [ANY_CORE]
    keys = [(f"({name}={formula})", owner) for owner in owners]
    index.formulas.entries |= dict.fromkeys(keys, MetricEntry(name, formula, file="-M"))
    missing = {key: index.formulas.needs(key, coverage).missing for key in keys}
    for spec in missing[keys[0]] if all(missing.values()) else ():
        index.encoder.encode(spec)  # its refusal has the near names
    return [key for key in keys if not missing[key]] or keys


def _formula(index: Metrics, text: str, earlier: dict[str, str | None]) -> tuple[str, str]:
    """The formula that the text begins with, in the tables' spelling, and the text after its comma."""
    formula, at, depth = "", 0, 0
    while at < len(text) and (text[at] != "," or depth > 0):
        if ready := _READY.match(text, at):
            taken = written = ready[0]
        elif word := _WORD.match(text, at):
            taken = _name(index, word[0], earlier)
            terms = _TERMS.match(text, at + len(taken))
            if terms and (pmus_named(index.hardware, taken) or "=" in terms[1].partition(",")[0]):
                taken += terms[0]
            written = f"({earlier[taken]})" if earlier.get(taken) else re.sub(r"[^\w.:]", r"\\\g<0>", taken)
        else:
            taken = written = text[at]
            depth += (taken == "(") - (taken == ")")
        formula, at = formula + written, at + len(taken)
        if len(formula) > limits.SPEC_CHARS:
            raise PmuscanError(f"a formula is longer than the limit of {limits.SPEC_CHARS} characters")
    return formula.strip(), text[at + 1 :]


def _name(index: Metrics, word: str, earlier: dict[str, str | None]) -> str:
    """The first name of a word such as `page-faults-1`, if it is all names and numbers with a minus between."""

    def is_known(name: str) -> bool:
        is_metric = earlier.get(name) or index.named(name)
        return bool(_READY.fullmatch(name) or is_metric or tool_name(name) or index.formulas.events_of(name))

    def first_of(parts: list[str]) -> str | None:
        starts = (("-".join(parts[:length]), parts[length:]) for length in range(len(parts), 0, -1))
        return next((start for start, rest in starts if is_known(start) and (not rest or first_of(rest))), None)

    return ("-" in word and first_of(word.split("-"))) or word


def _lookup(index: Metrics, name: str) -> tuple[list[Key], list[Key]]:
    """The metrics of this name, and those that it brings as a group or a glob."""
    wanted = name.lower()
    named, members = [], []
    for key, groups in index.groups.items():
        if key[0] == wanted:
            named.append(key)
        elif wanted in groups or (is_glob(wanted) and any(fnmatchcase(one, wanted) for one in (key[0], *groups))):
            members.append(key)
    if not named and not members:
        raise PmuscanError(f"no metric or metric group '{name[:200]}' on this machine{_hint(index, name)}")
    return named, members


def _hint(index: Metrics, name: str) -> str:
    known = [word for entry in index.entries.values() for word in (entry.name, *groups_of(entry))]
    if standard := [word for word in known if word.lower() == f"std.{name.lower()}"]:
        return did_you_mean(standard[:1])
    if index.formulas.events_of(name):
        return "; it is an event, which -e takes"
    near = did_you_mean(near_names(name, known))
    if index.has_vendor_metrics() or name.lower().startswith("std"):
        return near
    return f"{near} {HOW_TO_ADD}" if near else f"; {HOW_TO_ADD}"


def topdown_positions(index: Metrics, depth: int, coverage: Coverage) -> tuple[dict[Key, Position], list[str]]:
    """The metrics down to this level, for each core type, and warnings of the levels that cannot be had."""
    if depth < 1:
        raise PmuscanError(f"top-down levels start at 1, not {depth}")
    positions: dict[Key, Position] = {}
    warnings, refusals = [], []

    def problem(key: Key) -> str:
        return index.formulas.needs(key, coverage).problem

    for owner in [pmu.name for pmu in index.hardware.core_pmus] or [ANY_CORE]:
        standard = {key: (1, None) for key, own in index.groups.items() if key[1] == owner and _STANDARD_GROUP in own}
        stalls = {key: (1, None) for key, own in index.groups.items() if key[1] == owner and _STALLS_GROUP in own}
        vendor = _vendor_tree(index, owner)
        # A guest may have the vendor's table but lack the events of its level 1, where std has other ways.
        trees = (standard, vendor) if _lacks_register(index, owner, coverage) else (vendor, standard)
        tree = next((one for one in (*trees, stalls) if any(one[key][0] == 1 and not problem(key) for key in one)), {})
        if not tree or tree is stalls:
            cause = next(filter(None, map(problem, (*standard, *vendor))), f"no metrics; {HOW_TO_ADD}")
            lack = f"top-down on {owner} has only stalled cycles, and no slots" if tree else f"no top-down on {owner}"
            refusals.append(f"{lack}: {cause}")
        elif depth > (deepest := max(level for level, _ in tree.values())):
            can_add = not vendor and not _lacks_register(index, owner, coverage)
            cause = f"for deeper ones, {HOW_TO_ADD}" if can_add else "no deeper one works here"
            warnings.append(f"top-down on {owner} stops at level {deepest}; {cause}")
        positions |= {key: (level, parent) for key, (level, parent) in tree.items() if level <= depth}
    if not positions:
        raise PmuscanError("; ".join(refusals) if index.hardware.core_pmus else f"no top-down: {NO_CORE_PMU}")
    return positions, refusals + warnings


def has_parts(index: Metrics, name: str, pmu: str) -> bool:
    """Whether a deeper level of the loaded tree splits this share."""
    return any(parent == name for _, parent in _vendor_tree(index, pmu).values())


def catalog_may_deepen(index: Metrics, name: str, pmu: str) -> bool:
    """Whether this share is of std's level 1, and a vendor's table has yet to be tried for more."""
    is_standard_share = _STANDARD_GROUP in index.groups.get((name.lower(), pmu), ())
    return is_standard_share and not index.has_vendor_metrics() and not _lacks_register(index, pmu, SYSTEM_WIDE)


def _lacks_register(index: Metrics, owner: str, coverage: Coverage) -> bool:
    """Whether std must do without the metrics register of this core, on which all of Intel's own levels stand."""
    formulas, key = index.formulas, ("std.retiring", owner)
    with_one = coverage._replace(metrics_register=True)
    return key in index.entries and formulas.needs(key, coverage) != formulas.needs(key, with_one)


def _vendor_tree(index: Metrics, owner: str) -> dict[Key, Position]:
    groups = {key: own for key, own in index.groups.items() if key[1] == owner}
    levels: dict[Key, int | None] = {}
    for key, own in groups.items():
        numbers = [int(found[1]) for group in own if (found := _LEVEL_GROUP.fullmatch(group))]
        # Some of Intel's tables put a few plain figures, such as the IPC, in TopdownL1.
        if (numbers or set(own).intersection(_ARM_GROUPS)) and not is_standard(key) and "_info_" not in key[0]:
            levels[key] = min(numbers, default=None)
    stems = {key[0].removesuffix("_bound"): key for key in levels}
    tree: dict[Key, Position] = {}
    # Parents first: by level, and else by the length of the name, in which Arm's `X_cache_*` is below `X_mem_cache`.
    for key in sorted(levels, key=lambda key: (levels[key] or 10, key[0].count("_"), "_mem_" not in key[0])):
        level = levels[key]
        named = [(group.removesuffix("_group"), key[1]) for group in groups[key] if group.endswith("_group")]
        words = key[0].removesuffix("_bound").split("_")
        starts = ("_".join(words[:length]) for length in range(len(words), 0, -1))
        by_name = [stems[stem] for start in starts for stem in (_PARENTS.get(start), start) if stem in stems]
        above = (other for other in (*named, *by_name) if other in tree and (not level or tree[other][0] < level))
        if parent := next(above, None):
            tree[key] = level or tree[parent][0] + 1, index.entries[parent].name
        else:
            tree[key] = level or 2, None
    return tree
