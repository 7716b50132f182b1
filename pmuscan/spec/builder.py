"""One event on one PMU: a definition and the user's terms into an attr."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pmuscan.abi import attr as abi
from pmuscan.abi.attr import attr_of
from pmuscan.abi.formats import WHOLE_WORDS, Format
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import WORD_MASK, WORDS, parameters, parse_number
from pmuscan.catalog.entry import Entry
from pmuscan.resolve.generic import CACHE_TERM, HARDWARE_TERM
from pmuscan.resolve.index import EventIndex, field_of
from pmuscan.resolve.support import Support
from pmuscan.resolve.verdicts import Definition
from pmuscan.spec.event import Event, Refusal, near_if_asked, warned
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.spec.syntax import Term

RAW_CODE = r"[rR](?:0[xX])?([0-9a-fA-F]+)"
_GENERIC_TYPES = {HARDWARE_TERM: (abi.HARDWARE, 9), CACHE_TERM: (abi.HW_CACHE, 0x010206)}  # and the largest config
_OFFLINE = ("all of the PMU's CPUs are offline, so it cannot be opened now",)
_PMU_TYPE_SHIFT = 32
_PERIOD = -1  # in place of a word's number
_CODE_TERMS = ("event", "type", "config")  # with one of these from the user, it is no longer the named event


class TooWide(Refusal):
    """An event's own value does not fit its field."""


class TermPacker:
    """Terms into the five config words of one PMU."""

    def __init__(self, pmu: Pmu) -> None:
        self.pmu = pmu
        self._fields: dict[str, Format | None] = {}
        self._bits: dict[str, tuple[int, int]] = {}  # 'umask=0x20' to its word and bits

    def field(self, name: str) -> Format | None:
        if name not in self._fields:
            self._fields[name] = field_of(self.pmu, name)
        return self._fields[name]

    def pack(self, terms: str, event: str) -> tuple[list[int], int | None]:
        """The words and the period of an event's own terms, less its parameters.

        As in perf, terms add up: tables rely on it where two name the same bits.
        """
        words, period = [0, 0, 0, 0, 0], None
        for term in terms.split(","):
            word, bits = self._bits.get(term) or self._bits.setdefault(term, self._own_bits(term, event))
            if word == _PERIOD:
                period = bits
            else:
                words[word] |= bits
        return words, period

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

    @functools.cached_property
    def defaults(self) -> list[int] | None:
        """What a PMU's words hold before any term."""
        if self.pmu.name != "intel_pt":
            return None
        words = [0, 0, 0, 0, 0]
        for name, value in _intel_pt_defaults(self.pmu).items():
            if (field := self.pmu.format(name)) and value <= field.maximum:
                words[field.word] |= field.pack(value)
        return words

    @functools.cached_property
    def _covered(self) -> list[int]:
        masks = [0, 0, 0, 0, 0]
        if self.pmu.name.startswith("ibs_"):
            masks[0] = 0xFFFF  # the period, which has no format
        for field in self.pmu.formats.values():
            masks[field.word] |= field.mask
        return masks

    def _own_bits(self, term: str, event: str) -> tuple[int, int]:
        name, _, text = term.partition("=")
        if text == "?":
            return 0, 0
        if name == "period":
            return _PERIOD, parse_number(text or "0")
        field = self.field(name)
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


class Builder:
    def __init__(self, index: EventIndex) -> None:
        self.index = index
        self.hardware = index.hardware
        self.evidence = index.evidence
        self._byte_order = index.hardware.byte_order
        self._targets: dict[Pmu, tuple[TermPacker, tuple[int, ...] | None, Support | None]] = {}

    def packer(self, pmu: Pmu) -> TermPacker:
        return self._target(pmu)[0]

    def cpus(self, pmu: Pmu) -> tuple[int, ...] | None:
        return self._target(pmu)[1]

    def _target(self, pmu: Pmu) -> tuple[TermPacker, tuple[int, ...] | None, Support | None]:
        """Last is the one verdict for all of its table events, if it has one core type and a CPU online."""
        if pmu not in self._targets:
            cpus = pmu.cpus
            # Arm's core and SPE drivers list offline CPUs too.
            if cpus and pmu.kind != "uncore" and (online := self.hardware.online_cpus):
                cpus = tuple(sorted(set(cpus).intersection(online)))
            is_usual = cpus != () and len(self.index.judge.cpuids_of(pmu)) == 1
            self._targets[pmu] = TermPacker(pmu), cpus, self.evidence.of_any_table_event(pmu) if is_usual else None
        return self._targets[pmu]

    def on_each(self, name: str, found: Sequence[tuple[Pmu, Definition | None]], terms: Sequence[Term]) -> list[Event]:
        """The event on every PMU that takes it; perf drops the others silently.

        `terms` are the user's, without settings. One of them may name the definition.
        """
        events, refused = [], {}
        for pmu, definition in found:
            try:
                named, rest = self._take_definition(pmu, definition, terms) if terms else (definition, terms)
                if named is None:
                    events.append(self._by_terms(name, pmu, rest))
                    continue
                for variant in self.index.variants(pmu, named):
                    events.append(self._defined(name, pmu, variant, rest))
            except Refusal as refusal:
                refused[pmu.name] = refusal
        if not refused:
            return events
        first = next(iter(refused.values()))
        if not events:
            raise first
        return [warned(event, f"left out on {folded(refused)}: {first.cause}") for event in events]

    def from_tables(self, name: str, found: Sequence[tuple[Pmu, Definition]]) -> list[Event]:
        """What on_each() gives, with less work, where tables give the name in plain terms. Otherwise nothing."""
        events = []
        for pmu, (entry, sysfs, _, _) in found:
            if sysfs or not entry or entry.scale_unit or "config" in entry.terms or "?" in entry.terms:
                return []
            packer, cpus, support = self._target(pmu)
            if pmu.type is None or support is None:
                return []
            try:
                words, period = packer.pack(entry.terms, entry.name)
            except Refusal:
                return []
            attr = attr_of(pmu.type, words, self._byte_order)
            events.append(
                Event(name, pmu, cpus, attr, 1.0, "", entry.per_pkg, False, period, (), entry, support=support)
            )
        return events

    def _by_terms(self, name: str, pmu: Pmu, terms: Sequence[Term]) -> Event:
        words, cpus = list(self.packer(pmu).defaults or (0, 0, 0, 0, 0)), self.cpus(pmu)
        warnings = self._override(pmu, _type_of(pmu), words, terms, "") + (_OFFLINE if cpus == () else ())
        attr = attr_of(_type_of(pmu), words, self._byte_order)
        return Event(name, pmu, cpus, attr, warnings=warnings, support=self.evidence.of_attr(pmu, attr))

    def _defined(self, name: str, pmu: Pmu, definition: Definition, terms: Sequence[Term]) -> Event:
        entry, sysfs, _, own_cpus = definition
        own, cpus = definition.terms, self.cpus(pmu)
        if own_cpus:
            cpus = tuple(cpu for cpu in own_cpus if cpu in (cpus or ()))
        number, words, period = self.selection(pmu, definition)
        if "?" in own:
            terms = _with_parameters(pmu, definition, terms)
        tabled = "" if sysfs else own  # only a table is doubted: a driver knows its own bits
        warnings = self._override(pmu, number, words, terms, tabled) if terms or "config" in tabled else ()
        if cpus == ():
            warnings += _OFFLINE
        attr = attr_of(number, words, self._byte_order)
        if terms and any(term.name.lower() in _CODE_TERMS for term in terms):
            support = self.evidence.of_attr(pmu, attr)
        else:
            support = self.evidence.of_definition(pmu, definition)
        (scale, unit), per_pkg, snapshot = definition.scale_and_unit, definition.per_pkg, definition.snapshot
        return Event(name, pmu, cpus, attr, scale, unit, per_pkg, snapshot, period, warnings, entry, support=support)

    def _override(self, pmu: Pmu, number: int, words: list[int], terms: Sequence[Term], tabled: str) -> tuple[str, ...]:
        """Puts the user's terms into the words, and gives the warnings about those and a table's terms."""
        packer = self.packer(pmu)
        warnings = packer.override(words, terms)
        if number != pmu.type:
            for term in terms:
                if (field := packer.field(term.name)) and field.word == 0:
                    cause = f"a generic event cannot take {term.name}; use the PMU's own name for the event"
                    raise Refusal(cause, term.column)
        elif "config" in tabled or any(term.name.lower() in WORDS for term in terms):
            warnings += [
                f"the bits {bits:#x} of {word} are outside every format field, so the driver may drop them"
                for word, bits in packer.stray_bits(words).items()
            ]
        return tuple(warnings)

    def selection(self, pmu: Pmu, definition: Definition) -> tuple[int, list[int], int | None]:
        """The type, the words and the period that a definition alone gives."""
        number, terms = _type_of(pmu), definition.terms
        if not terms.startswith("legacy-"):
            words, period = self.packer(pmu).pack(terms, definition.name)
            return number, words, period
        term, _, value = terms.partition(",")[0].partition("=")
        number, largest = _GENERIC_TYPES.get(term, (0, -1))
        if pmu.kind != "core" or value in ("", "?") or parse_number(value) > largest:
            raise Refusal(f"{terms} is no generic event of {pmu.name}")
        # Where there are several core PMUs, the high half of a generic config says which is meant.
        owner = _type_of(pmu) if len(self.hardware.core_pmus) > 1 else 0
        return number, [parse_number(value) | owner << _PMU_TYPE_SHIFT, 0, 0, 0, 0], None

    def owner(self, number: int) -> Pmu | None:
        """The one PMU that serves a type."""
        cores = self.hardware.core_pmus
        is_of_cores = number in (abi.HARDWARE, abi.HW_CACHE) or (number == abi.RAW and number not in self._by_type)
        return cores[0] if is_of_cores and len(cores) == 1 else self._by_type.get(number)

    @functools.cached_property
    def _by_type(self) -> dict[int | None, Pmu]:
        return {pmu.type: pmu for pmu in reversed(list(self.hardware.pmus.values()))}

    def no_core_pmu(self, suggestions: Sequence[str] = ()) -> Refusal:
        hint = "`pmuscan doctor` says why"
        if self.hardware.cpus.override:
            hint = f"to encode for that CPU without its machine, use --root cpu:{self.hardware.cpuid}"
        return Refusal(f"this machine has no core PMU; {hint}", 0, suggestions, "no-core-pmu")

    def _take_definition(
        self, pmu: Pmu, definition: Definition | None, terms: Sequence[Term]
    ) -> tuple[Definition | None, list[Term]]:
        """Separates the term that names an event from those that set bits."""
        packer, rest = self.packer(pmu), []
        for term in terms:
            named = self._definition_in(packer, term)
            if named and definition:
                raise Refusal(f"{definition.name} is already the event; one PMU term list holds one", term.column)
            if named:
                definition = named
            elif term.value is None and packer.field(term.name) is None:
                rest.append(self._raw_term(pmu, term))
            else:
                rest.append(term)
        return definition, rest

    def _definition_in(self, packer: TermPacker, term: Term) -> Definition | None:
        name = term.name.lower()
        if name in _GENERIC_TYPES and isinstance(term.value, int):
            return Definition(Entry(name, f"{name}={term.value}"), None)
        if name == "event" and isinstance(term.value, str):
            return self.index.lookup(packer.pmu, term.value.lower())
        if term.value is None and packer.field(term.name) is None:
            return self.index.lookup(packer.pmu, name)
        return None

    def _raw_term(self, pmu: Pmu, term: Term) -> Term:
        code = raw_code(term.name, term.column)
        if code is not None:
            return term._replace(name="config", value=code)
        near = near_if_asked(term.name, lambda: [*(found.name for found in self.index.definitions(pmu)), *pmu.formats])
        terms = f"; its terms are {', '.join(pmu.formats)}" if pmu.formats else ""
        raise Refusal(f"{pmu.name} has no event or term '{term.name}'{terms}", term.column, near)


def _type_of(pmu: Pmu) -> int:
    if pmu.type is None:
        raise Refusal(f"{pmu.name} has no usable type file")
    return pmu.type


def _with_parameters(pmu: Pmu, definition: Definition, terms: Sequence[Term]) -> list[Term]:
    """The user's terms, if they give each parameter a value. `core=?`, as the listing writes it, gives none."""
    valued, needed = [term for term in terms if term.value != "?"], parameters(definition.terms)
    given = {term.name.lower() for term in valued}
    if missing := [parameter for parameter in needed if parameter.lower() not in given]:
        example = f"{pmu.name}/{definition.name},{','.join(f'{parameter}=N' for parameter in needed)}/"
        raise Refusal(f"missing parameters: {', '.join(missing)}; write {example}", kind="missing-parameters")
    return valued


def raw_code(name: str, column: int) -> int | None:
    """The config of rNNN."""
    found = re.fullmatch(RAW_CODE, name)
    if found and int(found[1], 16) > WORD_MASK:
        raise Refusal(f"{name[:40]} does not fit in 64 bits", column)
    return int(found[1], 16) if found else None
