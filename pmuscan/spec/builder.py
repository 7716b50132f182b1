"""One event on one PMU: a definition and the user's terms into an attr."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pmuscan.abi import attr as abi
from pmuscan.abi.attr import Attr
from pmuscan.abi.pmunames import folded
from pmuscan.abi.terms import WORD_MASK, WORDS, parse_number
from pmuscan.catalog.entry import Entry
from pmuscan.resolve.generic import CACHE_TERM, HARDWARE_TERM
from pmuscan.resolve.index import Definition, EventIndex
from pmuscan.spec.bits import Packed, Packer
from pmuscan.spec.event import Event, Refusal, near_if_asked, warned
from pmuscan.spec.syntax import Term
from pmuscan.sysfs.pmu import Pmu

RAW_CODE = r"[rR](?:0[xX])?([0-9a-fA-F]+)"
_GENERIC_TYPES = {HARDWARE_TERM: (abi.HARDWARE, 9), CACHE_TERM: (abi.HW_CACHE, 0x010206)}  # and the largest config
_PMU_TYPE_SHIFT = 32
_CODE_TERMS = ("event", "type", "config")  # with one of these from the user, it is no longer the named event


class Builder:
    def __init__(self, index: EventIndex) -> None:
        self.index = index
        self._hardware = index.hardware
        self._byte_order = index.hardware.byte_order
        self._targets: dict[Pmu, tuple[Packer, tuple[int, ...] | None]] = {}

    def packer(self, pmu: Pmu) -> Packer:
        return self._target(pmu)[0]

    def on_each(self, name: str, found: Sequence[tuple[Pmu, Definition | None]], terms: Sequence[Term]) -> list[Event]:
        """The event on every PMU that takes it. perf drops the others silently."""
        events, refused = [], {}
        for pmu, definition in found:
            try:
                events += self._variants(name, pmu, definition, terms)
            except Refusal as refusal:
                refused[pmu.name] = refusal
        if not refused:
            return events
        first = next(iter(refused.values()))
        if not events:
            raise first
        return [warned(event, f"left out on {folded(refused)}: {first.cause}") for event in events]

    def _variants(self, name: str, pmu: Pmu, definition: Definition | None, terms: Sequence[Term]) -> list[Event]:
        """`terms` are the user's, without settings. One of them may name the definition."""
        if terms:
            definition, terms = self._take_definition(self.packer(pmu), definition, terms)
        if definition is None:
            return [self._build(name, pmu, None, terms)]
        return [self._build(name, pmu, variant, terms) for variant in self.index.variants(pmu, definition)]

    def _build(self, name: str, pmu: Pmu, definition: Definition | None, terms: Sequence[Term]) -> Event:
        packer, cpus = self._target(pmu)
        if definition and definition.cpus:
            cpus = tuple(cpu for cpu in definition.cpus if cpu in (cpus or ()))
        number, (words, period, parameters) = self.selection(pmu, definition)
        if parameters:  # `core=?`, as the listing writes it, is still missing
            terms = [term for term in terms if term.value != "?"]
        warnings = packer.override(words, terms) if terms else []
        if parameters:
            given = {term.name.lower() for term in terms}
            if missing := [parameter for parameter in parameters if parameter.lower() not in given]:
                example = f"{pmu.name}/{definition and definition.name},{','.join(f'{p}=N' for p in parameters)}/"
                raise Refusal(f"missing parameters: {', '.join(missing)}; write {example}", kind="missing-parameters")
        if number != pmu.type:
            for term in terms:
                if (field := packer.field(term.name)) and field.word == 0:
                    cause = f"a generic event cannot take {term.name}; use the PMU's own name for the event"
                    raise Refusal(cause, term.column)
        elif (terms and any(term.name.lower() in WORDS for term in terms)) or _sets_whole_words(definition):
            warnings += [
                f"the bits {bits:#x} of {word} are outside every format field, so the driver may drop them"
                for word, bits in packer.stray_bits(words).items()
            ]
        if cpus == ():
            warnings.append("all of the PMU's CPUs are offline, so it cannot be opened now")
        attr = Attr(
            number, words[0], config1=words[1], config2=words[2], config3=words[3], config4=words[4],
            byte_order=self._byte_order,
        )  # fmt: skip
        evidence = self.index.evidence
        if definition is None or (terms and any(term.name.lower() in _CODE_TERMS for term in terms)):
            support = evidence.of_attr(pmu, attr)
        else:
            support = evidence.of_definition(pmu, definition)
        if definition is None:
            return Event(name, pmu, cpus, attr, warnings=tuple(warnings), support=support)
        facts = *definition.scale_and_unit, definition.per_pkg, definition.snapshot
        return Event(name, pmu, cpus, attr, *facts, period, tuple(warnings), definition.entry, support=support)

    def selection(self, pmu: Pmu, definition: Definition | None) -> tuple[int, Packed]:
        """The type and the words that a definition alone gives."""
        packer = self.packer(pmu)
        if pmu.type is None:
            raise Refusal(f"{pmu.name} has no usable type file")
        if definition is None:
            return pmu.type, Packed(list(packer.defaults or (0, 0, 0, 0, 0)), None, ())
        terms = definition.terms
        if not terms.startswith("legacy-"):
            return pmu.type, packer.pack(terms, definition.name)
        term, _, value = terms.partition(",")[0].partition("=")
        number, largest = _GENERIC_TYPES.get(term, (0, -1))
        if pmu.kind != "core" or value in ("", "?") or parse_number(value) > largest:
            raise Refusal(f"{terms} is no generic event of {pmu.name}")
        return number, Packed([self._extended(pmu, parse_number(value)), 0, 0, 0, 0], None, ())

    def _extended(self, pmu: Pmu, config: int) -> int:
        """Where there are several core PMUs, the high half of a generic config says which is meant."""
        return config | (pmu.type or 0) << _PMU_TYPE_SHIFT if len(self._hardware.core_pmus) > 1 else config

    def cpus(self, pmu: Pmu) -> tuple[int, ...] | None:
        return self._target(pmu)[1]

    def _target(self, pmu: Pmu) -> tuple[Packer, tuple[int, ...] | None]:
        if pmu not in self._targets:
            cpus = pmu.cpus
            # Arm's core and SPE drivers list offline CPUs too.
            if cpus and pmu.kind != "uncore" and (online := self._hardware.online_cpus):
                cpus = tuple(sorted(set(cpus).intersection(online)))
            self._targets[pmu] = Packer(pmu), cpus
        return self._targets[pmu]

    def _take_definition(
        self, packer: Packer, definition: Definition | None, terms: Sequence[Term]
    ) -> tuple[Definition | None, list[Term]]:
        """Separates the term that names an event from those that set bits."""
        rest = []
        for term in terms:
            named = self._definition_in(packer, term)
            if named and definition:
                raise Refusal(f"{definition.name} is already the event; one PMU term list holds one", term.column)
            if named:
                definition = named
            elif term.value is None and packer.field(term.name) is None:
                rest.append(self._raw_term(packer.pmu, term))
            else:
                rest.append(term)
        return definition, rest

    def _definition_in(self, packer: Packer, term: Term) -> Definition | None:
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


def _sets_whole_words(definition: Definition | None) -> bool:
    """Only a table is doubted: a driver knows its own bits."""
    return definition is not None and definition.sysfs is None and "config" in definition.terms


def raw_code(name: str, column: int) -> int | None:
    """The config of rNNN."""
    found = re.fullmatch(RAW_CODE, name)
    if found and int(found[1], 16) > WORD_MASK:
        raise Refusal(f"{name[:40]} does not fit in 64 bits", column)
    return int(found[1], 16) if found else None
