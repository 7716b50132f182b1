"""The words of -M: names, and metrics that are defined on the spot, as in `miss=branch-misses/branches`.

Such a formula spells its events as -e does. A table's formula cannot, as `-`, `/` and `,` have other uses in it, so
the machine's own names decide which is meant, and the formula is rewritten with the tables' escapes.
"""

import re
from collections.abc import Iterable

from pmuscan import limits
from pmuscan.catalog.entry import ANY_CORE, MetricEntry
from pmuscan.errors import PmuscanError
from pmuscan.metrics.bindings import Metrics
from pmuscan.metrics.expressions import ExpressionError, parse_expression
from pmuscan.metrics.formulas import Key, tool_name
from pmuscan.metrics.literals import Coverage
from pmuscan.resolve.selectors import pmus_named
from pmuscan.spec.syntax import MODIFIERS

_HEAD = re.compile(r"\s*([\w.\-]+)\s*=")
# A number, a literal, or a name in the tables' own spelling.
_READY = re.compile(r"[\d.]+(?:[eE][-+]?\d+)?(?![\w.:])|#[\w.]+|[\w.:]+(?:@[^@\s]*@\w*|(?:\\.[\w.:]*)+)")
_WORD = re.compile(r"[\w.:]+(?:-[\w.:]+){0,8}")
_TERMS = re.compile(rf"/([^/\s()]*)/[{MODIFIERS}]*(?![\w.])")


def split_words(index: Metrics, given: Iterable[str]) -> dict[str, str | None]:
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


def define(index: Metrics, name: str, formula: str, coverage: Coverage) -> list[Key]:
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
