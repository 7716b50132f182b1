"""Terms into the five config words of one PMU."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from pmuscan.abi.formats import WHOLE_WORDS, Format
from pmuscan.abi.terms import WORDS, parse_number
from pmuscan.resolve.fields import field_of
from pmuscan.spec.event import Refusal, near_if_asked
from pmuscan.spec.syntax import Term
from pmuscan.sysfs.pmu import Pmu


class TooWide(Refusal):
    """An event's own value does not fit its field."""


class Packed(NamedTuple):
    words: list[int]
    period: int | None
    parameters: Sequence[str]


class Packer:
    def __init__(self, pmu: Pmu) -> None:
        self.pmu = pmu
        self._fields: dict[str, Format | None] = {}
        self._bits: dict[str, tuple[int, int]] = {}  # 'umask=0x20' to its word and bits

    def field(self, name: str) -> Format | None:
        return field_of(self.pmu, name)

    def pack(self, terms: str, event: str) -> Packed:
        """An event's own terms. As in perf, they add up: tables rely on it where two name the same bits."""
        words = [0, 0, 0, 0, 0]
        parameters = []
        period = None
        for term in terms.split(","):
            if found := self._bits.get(term):
                words[found[0]] |= found[1]
                continue
            name, _, value = term.partition("=")
            if value == "?":
                parameters.append(name)
            elif name == "period":
                period = int(value) if value.isdigit() else parse_number(value or "0")
            else:
                word, bits = self._bits[term] = self._own_bits(name, value, event)
                words[word] |= bits
        return Packed(words, period, parameters)

    def override(self, words: list[int], terms: Sequence[Term]) -> list[str]:
        """The user's terms replace what the event or the defaults put in those bits. Returns warnings."""
        given = [(term, *self._user_value(term)) for term in terms]
        for _, field, _ in given:
            words[field.word] &= ~field.mask  # perf ORs them in, and so makes ldlat=30 over ldlat=3 into 31
        for _, field, value in given:
            words[field.word] |= field.pack(value)
        return [
            f"{term.name} shares bits with another term, and ends up as {found:#x}, not {value:#x}"
            for term, field, value in given
            if (found := field.unpack(words[field.word])) != value and term.name.lower() not in WHOLE_WORDS
        ]

    def stray_bits(self, words: Sequence[int]) -> dict[str, int]:
        """The set bits that no field covers. A PMU with no formats has no say."""
        covered = self._covered
        return {WORDS[at]: word & ~covered[at] for at, word in enumerate(words) if any(covered) and word & ~covered[at]}

    @cached_property
    def defaults(self) -> list[int] | None:
        """What a PMU's words hold before any term."""
        if self.pmu.name != "intel_pt":
            return None
        words = [0, 0, 0, 0, 0]
        for name, value in _intel_pt_defaults(self.pmu).items():
            if (field := self.pmu.format(name)) and value <= field.maximum:
                words[field.word] |= field.pack(value)
        return words

    @cached_property
    def _covered(self) -> list[int]:
        masks = [0, 0, 0, 0, 0]
        if self.pmu.name.startswith("ibs_"):
            masks[0] = 0xFFFF  # the period, which has no format
        for field in self.pmu.formats.values():
            masks[field.word] |= field.mask
        return masks

    def _own_bits(self, name: str, text: str, event: str) -> tuple[int, int]:
        field = self._fields.get(name) or self._fields.setdefault(name, self.field(name))
        if field is None:
            raise Refusal(f"{event} needs the term '{name}', which {self.pmu.name} lacks; {self._known_terms()}")
        if not text and field.width > 1:
            raise Refusal(f"{event} gives the term '{name}' no value")
        value = parse_number(text or "1")
        try:
            return field.word, field.pack(value)
        except ValueError:
            raise TooWide(f"{event} needs {name}={value:#x}, but {self._range(name, field)}") from None

    def _user_value(self, term: Term) -> tuple[Format, int]:
        field = self.field(term.name)
        if field is None:
            near = near_if_asked(term.name, lambda: self.pmu.format_names)
            raise Refusal(f"{self.pmu.name} has no term '{term.name}'; {self._known_terms()}", term.column, near)
        value = 1 if term.value is None and field.width == 1 else term.value
        if value is None or value == "?":
            raise Refusal(f"{term.name} needs a value; {self._range(term.name, field)}", term.value_column)
        if isinstance(value, str):
            raise Refusal(f"expected a number, not '{value}'; {self._range(term.name, field)}", term.value_column)
        if value > field.maximum:
            raise Refusal(f"{term.written} is too big; {self._range(term.name, field)}", term.value_column)
        return field, value

    def _range(self, name: str, field: Format) -> str:
        return f"{name} on {self.pmu.name} takes 0..{field.maximum} ({field.maximum:#x})"

    def _known_terms(self) -> str:
        return "its terms are " + ", ".join([*self.pmu.formats, "config", "config1..4", "name", "period"])


def _intel_pt_defaults(pmu: Pmu) -> dict[str, int]:
    """The defaults that perf-intel-pt(1) documents: timestamps, branches, and periods of 3 where the CPU has them."""
    defaults = {"tsc": 1}
    if pmu.format("pt") and pmu.format("branch"):
        defaults |= {"pt": 1, "branch": 1}
    if pmu.number_cap("mtc") != 0 and (periods := pmu.number_cap("mtc_periods")):
        defaults |= {"mtc": 1, "mtc_period": _period_near_three(periods)}
        if pmu.number_cap("psb_cyc") != 0 and (periods := pmu.number_cap("psb_periods")):
            defaults["psb_period"] = _period_near_three(periods)
    return defaults


def _period_near_three(allowed: int) -> int:
    """Each set bit allows one period. The highest up to 3, or else the lowest."""
    return (allowed & 0b1111 or allowed & -allowed).bit_length() - 1
