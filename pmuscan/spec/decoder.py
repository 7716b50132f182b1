"""From an attr back to terms and names, using every config word."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pmuscan.abi import attr as abi
from pmuscan.abi.attr import Attr, stated_size, unpack_attr
from pmuscan.abi.formats import Format, covering_fields
from pmuscan.abi.terms import WORDS, parameters, show_number, term_names
from pmuscan.errors import SpecError
from pmuscan.resolve import generic
from pmuscan.spec.builder import RAW_CODE, TermPacker
from pmuscan.spec.encoder import Encoder
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.pmu import Pmu

# With another value in one of these it is another event, however few bits differ.
_CODE_FIELDS = ("event", "eventid", "type", "csource")
_PACKED_ATTR = re.compile(r"(?:[0-9a-fA-F]{2}){64,}")
_MOST_NEAR_MATCHES = 5

Words = tuple[int, ...]


class Match(NamedTuple):
    pmu: str | None
    name: str
    extra_terms: str = ""  # what to add to the name to get these bits; empty for an exact match


class PmuTerms(NamedTuple):
    """The words as one PMU's terms."""

    pmu: str
    terms: str
    unknown_bits: dict[str, int]  # by word: set bits that are outside every field


class Decoding(NamedTuple):
    matches: list[Match]  # exact ones first
    readings: list[PmuTerms]


class _Known(NamedTuple):
    name: str
    words: Words
    terms: str
    deprecated: bool


class _Codebook:
    """The events of one PMU, and of its siblings, by their bits."""

    def __init__(self, packer: TermPacker, known: Sequence[_Known]) -> None:
        self._packer = packer
        self._fields = packer.pmu.formats
        self._code = [self._fields[name] for name in _CODE_FIELDS if name in self._fields]
        self._exact: dict[Words, list[_Known]] = {}
        self._by_code: dict[Words, list[_Known]] = {}
        self._open: list[_Known] = []  # a parameter may be a code field
        self._last: dict[Words, tuple[list[tuple[str, str]], str]] = {}  # siblings ask the same in a row
        for event in sorted(known, key=lambda event: (event.deprecated, event.name)):
            if parameters(event.terms):
                self._open.append(event)
            else:
                self._exact.setdefault(event.words, []).append(event)
                self._by_code.setdefault(self._code_of(event.words), []).append(event)

    def read(self, words: Words) -> tuple[list[tuple[str, str]], str]:
        """Names with their extra terms, and the words as terms."""
        if words not in self._last:
            self._last = {words: self._read(words)}
        return self._last[words]

    def _read(self, words: Words) -> tuple[list[tuple[str, str]], str]:
        found = [(event, "") for event in self._exact.get(words, ())] or self._nearest(words)
        terms = self._terms(words, self._covering(words, (0,) * 5, found[0][0].terms if found else ""))
        return [(event.name, extra) for event, extra in found], terms or "config=0"

    def _nearest(self, words: Words) -> list[tuple[_Known, str]]:
        ranked = []
        for event in (*self._by_code.get(self._code_of(words), ()), *self._open):
            given = {name: field for name in parameters(event.terms) if (field := self._packer.field(name))}
            base = list(event.words)
            for field in given.values():
                base[field.word] |= words[field.word] & field.mask
            changed = self._covering(words, base, event.terms)
            replaced = sum(bool(base[field.word] & field.mask) for name, field in changed.items() if name not in WORDS)
            if self._code:
                is_same_event = self._code_of(base) == self._code_of(words)
            else:
                is_same_event = not replaced and "config" not in changed and not self._changes_own(event, changed)
            if is_same_event:
                distance = sum((ours ^ theirs).bit_count() for ours, theirs in zip(words, base, strict=True))
                ranked.append(((replaced, len(changed), distance), event, given | changed))
        best = min((rank for rank, _, _ in ranked), default=None)
        nearest = [(event, self._terms(words, extra)) for rank, event, extra in ranked if rank == best]
        return nearest[:_MOST_NEAR_MATCHES]

    @staticmethod
    def _changes_own(event: _Known, changed: dict[str, Format]) -> bool:
        own = term_names(event.terms)
        return any(name in own or WORDS[field.word] in own for name, field in changed.items())

    def _code_of(self, words: Sequence[int]) -> Words:
        return tuple(words[field.word] & field.mask for field in self._code)

    def _covering(self, words: Words, base: Sequence[int], preferred: str) -> dict[str, Format]:
        """Fields that hold every bit in which the two differ. Where fields overlap, the event's own come first."""
        left = [ours ^ theirs for ours, theirs in zip(words, base, strict=True)]
        return covering_fields(self._fields, left, term_names(preferred))

    @staticmethod
    def _terms(words: Words, fields: dict[str, Format]) -> str:
        ordered = sorted(fields.items(), key=lambda item: (item[0] in WORDS, item[1].word, item[1].spans))
        return ",".join(f"{name}={show_number(field.unpack(words[field.word]))}" for name, field in ordered)


class Decoder:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._hardware = encoder.hardware
        self._books: dict[object, _Codebook] = {}

    def decode(self, what: str | Attr | bytes) -> Decoding:
        matches: list[Match] = []
        readings: list[PmuTerms] = []
        for pmu, attr in dict.fromkeys(self._targets(what)):
            owner = pmu.name if pmu else None
            if attr.type in (abi.HARDWARE, abi.HW_CACHE) and (pmu is None or pmu.type != attr.type):
                matches += self._generic(attr)
            elif attr.type == abi.TRACEPOINT and (pmu is None or pmu.name == "tracepoint"):
                ids = self._hardware.tracefs.find("*", "*")
                matches += [Match(owner, name) for name, number in ids.items() if number == attr.config]
            elif attr.type == abi.BREAKPOINT and attr.bp_type:
                access = "".join(letter for bit, letter in enumerate("rwx") if attr.bp_type >> bit & 1)
                matches.append(Match(owner, f"mem:{attr.config1:#x}/{attr.config2}:{access}"))
            elif pmu:
                names, terms = self._book(pmu).read(attr.words)
                matches += [Match(pmu.name, name, extra) for name, extra in names]
                readings.append(PmuTerms(pmu.name, terms, self._encoder.builder.packer(pmu).stray_bits(attr.words)))
        return Decoding(sorted(dict.fromkeys(matches), key=lambda match: bool(match.extra_terms)), readings)

    def _targets(self, what: str | Attr | bytes) -> Iterator[tuple[Pmu | None, Attr]]:
        cores = self._hardware.core_pmus
        if isinstance(what, str) and not _PACKED_ATTR.fullmatch(what):
            for event in self._encoder.encode(what):
                is_raw = event.attr.type == abi.RAW and re.fullmatch(RAW_CODE, event.name.partition(":")[0])
                # A raw code names no PMU, so each core type has a reading.
                pmus = [event.pmu, *cores] if is_raw or (event.pmu is None and event.attr.type == abi.RAW) else []
                yield from ((pmu, event.attr) for pmu in pmus or [event.pmu] if not event.implied)
            return
        attr = what if isinstance(what, Attr) else self._unpack(what)
        owner = self._encoder.builder.owner(attr.type)
        if owner is None and attr.type > abi.BREAKPOINT:
            raise SpecError(bytes(attr).hex(), 1, f"no PMU of this machine has the type {attr.type}")
        yield from ((pmu, attr) for pmu in (cores if owner is None and attr.type == abi.RAW else [owner]))

    def _unpack(self, packed: str | bytes) -> Attr:
        data = bytes.fromhex(packed) if isinstance(packed, str) else bytes(packed)
        order = self._hardware.byte_order
        if not abi.SIZES[0] <= (size := stated_size(data, order)) <= len(data):
            cause = f"not a {order}-endian perf_event_attr: it has {len(data)} bytes and says it has {size}"
            raise SpecError(packed if isinstance(packed, str) else data.hex(), 1, cause)
        return unpack_attr(data, order)

    def _generic(self, attr: Attr) -> Iterator[Match]:
        extra = ",".join(f"{word}={bits:#x}" for word, bits in zip(WORDS[1:], attr.words[1:], strict=True) if bits)
        for pmu in self._hardware.core_pmus:
            if attr.config >> 32 in (0, pmu.type):
                yield from (
                    Match(pmu.name, name, extra) for name in generic.names_of(attr.type, attr.config & 0xFFFFFFFF)
                )

    def _book(self, pmu: Pmu) -> _Codebook:
        key = self._encoder.index.sibling_key(pmu), tuple(pmu.formats.items())
        if key not in self._books:
            self._books[key] = _Codebook(self._encoder.builder.packer(pmu), list(self._known(pmu)))
        return self._books[key]

    def _known(self, pmu: Pmu) -> Iterator[_Known]:
        for definition in self._encoder.index.definitions(pmu):
            try:
                number, words, _ = self._encoder.builder.selection(pmu, definition)
            except Refusal:
                continue
            if number == pmu.type:
                deprecated = bool(definition.entry and definition.entry.deprecated)
                yield _Known(definition.name, tuple(words), definition.terms, deprecated)
