"""One event in libpfm4's or Intel's spelling, `prefix::EVENT:MASK:suffix`, into perf's."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pmuscan import limits
from pmuscan.abi.pmunames import split_instance
from pmuscan.abi.terms import show_number
from pmuscan.errors import SpecError
from pmuscan.resolve import generic
from pmuscan.spec.builder import raw_code
from pmuscan.spec.event import Event, Refusal, warned
from pmuscan.spec.libpfm import (
    KERNEL_PREFIXES,
    KERNEL_STARTS,
    Names,
    differences,
    kernel_name,
    numbers_of,
    pmus_of_prefix,
    preset_refusal,
    section_of,
)
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.spec.encoder import Encoder


# A member of a list or group, up to any terms. The first two choices step over a breakpoint's length and over terms.
_MEMBER = re.compile(
    r"\bmem:\w+/[0-9]|/(?:'[^']*'|[^/'])*/|(?:^|(?<=[,{]))\s*(?!mem:)(?P<word>[\w.:=\-]+)(?=\s*(?:[,}/]|$))", re.ASCII
)


def perf_spelling(encoder: Encoder, spec: str) -> str:
    """The spec with each event of another tool respelt. Raises SpecError for one that cannot be."""
    return _respelled(encoder, spec)[0]


def encode_respelled(encoder: Encoder, spec: str, refusal: SpecError) -> list[Event]:
    """For a spec that perf's syntax met with `refusal`, which stands if no other tool's spelling is in it."""
    text, translations = _respelled(encoder, spec)
    if not translations:
        raise refusal
    try:
        events = encoder.encode_perf(text)
    except SpecError as error:
        column = _column_before(error.column, translations)
        raise SpecError(spec, column, error.cause, error.suggestions, error.kind) from None
    doubts = {found.text: found.doubt for _, found in translations if found.doubt}
    return [warned(event, doubts[event.name]) if event.name in doubts else event for event in events]


def without_foreign_syntax(spec: str) -> str:
    """For checking syntax with no machine: what only another tool could mean becomes a name of the same length."""

    def blanked(member: re.Match[str]) -> str:
        word = member["word"] or ""
        is_perfs = word.count(":") < 2 and not re.search(r":.*=", word)
        return member[0] if is_perfs else member[0].replace(":", "_").replace("=", "_")

    return _MEMBER.sub(blanked, spec) if len(spec) <= limits.SPEC_CHARS else spec


def _respelled(encoder: Encoder, spec: str) -> tuple[str, list[tuple[range, Translation]]]:
    """The new text, and what took the place of each stretch of the old."""
    text, end = "", 0
    translations = []
    for member in _MEMBER.finditer(spec) if len(spec) <= limits.SPEC_CHARS else ():
        word = member["word"]
        if word and len(word) <= limits.NAME_CHARS and is_foreign(encoder, word) and not _is_perfs(encoder, word):
            start = member.start("word")
            try:
                found = translate(encoder, word)
            except Refusal as refusal:
                column, near = start + (refusal.column or 1), refusal.suggestions if encoder.suggest else ()
                raise SpecError(spec, column, refusal.cause, near, refusal.kind) from None
            text, end = text + spec[end:start] + found.text, member.end("word")
            translations.append((range(start, end), found))
    return text + spec[end:], translations


def _is_perfs(encoder: Encoder, word: str) -> bool:
    try:
        encoder.encode_perf(word)
    except SpecError:
        return False
    return True


def _column_before(column: int, translations: list[tuple[range, Translation]]) -> int:
    """A column of the respelt text as one of the user's."""
    for old, new in translations:
        if column <= old.start:
            break
        if column <= old.start + len(new.text):
            return old.start + 1
        column += len(old) - len(new.text)
    return column


class Translation(NamedTuple):
    text: str
    doubt: str = ""


class _Parts(NamedTuple):
    prefix: str
    event: str
    pieces: list[tuple[str, int]]  # the unit masks and suffixes as written, each with its column


def _parts(word: str) -> _Parts:
    prefix, colons, rest = word.partition("::") if "::" in word else ("", "", word)
    start = len(prefix + colons)
    event = rest.partition(":")[0]
    pieces = [(piece[1], start + piece.start(1) + 1) for piece in re.finditer(r":([^:]*)", rest)]
    return _Parts(prefix.lower(), event, pieces)


def is_foreign(encoder: Encoder, word: str) -> bool:
    """Whether it looks more like another tool's event than like a typo in perf's syntax."""
    prefix, event, pieces = _parts(word)
    name = event.lower()
    if prefix or name.startswith(("papi_", *KERNEL_STARTS)):
        return True
    names = Names(encoder.index, section_of(encoder.hardware))
    if not pieces:
        return name in names.renamed or any(known.startswith(name + ".") for known in names.renamed if event.isupper())
    if names.family(name):
        return True
    if generic.core_event(name) or name in generic.SOFTWARE_EVENTS or raw_code(name[:16], 0) is not None:
        # Lone letters after one of perf's own names, as in cycles:i, are typos in its modifiers.
        keys = [suffix.key for piece in pieces if (suffix := read_suffix(*piece))]
        return len(keys) == len(pieces) and any(keys) and (len(pieces) > 1 or len(pieces[0][0]) > 1)
    if names.terms(name) and len(pieces) == 1 and not read_suffix(*pieces[0]):
        return False  # an unknown modifier
    # No tracepoint's system is in upper case.
    return event.isupper() or name in names.renamed or bool(names.terms(name))


def translate(encoder: Encoder, word: str) -> Translation:
    """Raises Refusal, whose column counts within the word."""
    prefix, event, pieces = _parts(word)
    if event.lower().startswith("papi_"):
        raise preset_refusal(event)
    if not event or not all(text for text, _ in pieces):
        raise Refusal("expected an event, a unit mask or a modifier after each ':'")
    if prefix == "perf" and pieces and encoder.hardware.tracefs.find(event, pieces[0][0]):
        return Translation(word.partition("::")[2])
    event, is_kernels = event.lower(), prefix in KERNEL_PREFIXES or event.lower().startswith(KERNEL_STARTS)
    pmus = pmus_of_prefix(encoder.hardware, prefix) if prefix and prefix not in KERNEL_PREFIXES else []
    section = section_of(encoder.hardware, pmus)
    names = Names(encoder.index, section, pmus)
    if not (encoder.hardware.core_pmus or pmus or is_kernels or names.terms(event) or event.startswith("unc_")):
        raise encoder.no_core_pmu()
    masks, suffixes = _masks_and_suffixes(names, event, pieces)
    if masks == ["load_latency"] and any(suffix.key == "ldlat" for suffix in suffixes):
        masks = ["load_latency_gt_4"]  # the tables name each threshold, which ldlat then replaces
    if not masks and not names.terms(event) and raw_code(event, 0) is not None:
        name = event
    else:
        name = kernel_name(event, masks) if is_kernels else names.resolve(event, masks)
    spelt = _spelt(encoder, name, names.terms(name), bool(pmus), suffixes)
    if (prefix or masks) and (theirs := differences(section).disputed.get(name)):
        return spelt._replace(doubt=f"libpfm4 encodes this name as {theirs}; the code here is that of Linux's table")
    return spelt


def _masks_and_suffixes(names: Names, event: str, pieces: list[tuple[str, int]]) -> tuple[list[str], list[Suffix]]:
    masks: list[str] = []
    suffixes = []
    for text, column in pieces:
        suffix = read_suffix(text, column)
        # UNC_C_LLC_VICTIMS:E and UNC_P_POWER_STATE:C0 are unit masks.
        if suffix and (text.islower() or not names.terms(".".join((event, *masks, text.lower())))):
            suffixes.append(suffix)
        elif text.lower() not in masks:
            masks.append(text.lower())
    return masks, suffixes


def _spelt(encoder: Encoder, name: str, found: dict[Pmu, str], chosen: bool, suffixes: list[Suffix]) -> Translation:
    """`chosen` says that a prefix has picked the PMUs, which the text must then name."""
    pmus = list(found) or list(encoder.hardware.core_pmus)
    terms, letters = terms_of(suffixes, pmus), letters_of(suffixes)
    own = [numbers_of(definition) for definition in found.values()]
    terms = {term: value for term, value in terms.items() if term == "cpu" or _changes(own, term, value)}
    target = _one_name(pmus)
    replaced = [term for term in terms if any(term in fields for fields in own)]
    if replaced and target and own.count(own[0]) == len(own):
        # perf would OR the new value into the event's own, so only plain terms mean the same to it.
        return Translation(f"{target}/{format_terms(own[0] | terms)}/{letters}")
    if chosen and (pmus[0].kind != "core" or len(encoder.hardware.core_pmus) > len(pmus)):
        listed = ",".join(filter(None, (name, format_terms(terms))))
        targets = [target] if target else [pmu.name for pmu in pmus]
        return Translation(",".join(f"{pmu}/{listed}/{letters}" for pmu in targets))
    if not terms:
        return Translation(f"{name}:{letters}" if letters else name)
    doubt = f"given this spelling, perf would OR {replaced[0]} into the event's own value" if replaced else ""
    return Translation(f"{name}/{format_terms(terms)}/{letters}", doubt)


def _changes(own: list[dict[str, int]], term: str, value: int) -> bool:
    return any(fields.get(term, 0) != value for fields in own or [{}])


def _one_name(pmus: list[Pmu]) -> str | None:
    """One PMU's name, or the name that uncore siblings share."""
    if len(pmus) == 1:
        return pmus[0].name
    stems = {split_instance(pmu.name)[0].rstrip("_") for pmu in pmus}
    return stems.pop() if len(stems) == 1 and pmus[0].kind != "core" else None


# libpfm4's name for a field, and the formats that may stand for it; the first that the PMU has counts.
_FIELDS = {
    "c": ("cmask", "thresh"), "e": ("edge",), "i": ("inv",), "t": ("any", "thresh"), "eq": ("eq",),
    "ldlat": ("ldlat",), "intx": ("in_tx",), "intxcp": ("in_tx_cp",), "umask": ("umask",),
    "ocr_msr_val": ("offcore_rsp",),
}  # fmt: skip
_SETTINGS = ("period", "freq", "cpu")
_LETTERS = {"u": "u", "k": "k", "h": "h", "hv": "h", "mg": "G", "mh": "H", "pinned": "D", "excl": "e"}
_NEED_VALUES = ("c", "ldlat", "umask", "ocr_msr_val", "precise", *_SETTINGS)
_INTEL_WORDS = {"sup": "k", "user": "u"}
_TRUTHS = {"y": "1", "t": "1", "n": "0", "f": "0"}
_KNOWN = frozenset((*_FIELDS, *_SETTINGS, *_LETTERS, "precise"))
_PERF_LETTERS = re.compile(r"[ukhpPGHID]+")


class Suffix(NamedTuple):
    key: str
    value: str | None
    column: int


def read_suffix(text: str, column: int) -> Suffix | None:
    """None for what can only be a unit mask."""
    key, sign, value = text.lower().partition("=")
    if sign:
        return Suffix(key, value, column)
    if key in _INTEL_WORDS:
        return Suffix(_INTEL_WORDS[key], None, column)
    if key == "perf_metrics":  # only says which register Intel's tools read
        return Suffix("", "", column)
    if intel := re.fullmatch(r"(c|e|i|eq)([0-9]+|0x[0-9a-f]+)", key):
        return Suffix(intel[1], intel[2], column)
    if re.fullmatch(r"u0x[0-9a-f]+", key):
        return Suffix("umask", key[1:], column)
    if _PERF_LETTERS.fullmatch(text) and key not in _KNOWN:
        return Suffix("", text, column)
    return Suffix(key, None, column) if key in _KNOWN and key not in _NEED_VALUES else None


def terms_of(suffixes: Sequence[Suffix], pmus: Sequence[Pmu]) -> dict[str, int]:
    """The fields and settings, under perf's names."""
    terms: dict[str, int] = {}
    for suffix in suffixes:
        if suffix.key in _FIELDS:
            formats = _FIELDS[suffix.key]
            name = next((name for name in formats if any(name in pmu.formats for pmu in pmus)), None)
            if name is None and _number(suffix) == 0:  # libpfm4 writes out every field of a full name
                continue
            _set(terms, name or formats[0], suffix)
        elif suffix.key in _SETTINGS and (suffix.key == "cpu" or _number(suffix)):
            _set(terms, suffix.key, suffix)
        elif suffix.key and suffix.key not in _KNOWN and _number(suffix):
            cause = f"the modifier {suffix.key} has no certain translation; write the event with perf's terms"
            raise Refusal(cause, suffix.column)
    return terms


def letters_of(suffixes: Sequence[Suffix]) -> str:
    """perf's modifiers. Once a privilege level is named, only those that are switched on count."""
    flags: dict[str, int] = {}
    for suffix in suffixes:
        if suffix.key in _LETTERS or suffix.key == "precise":
            if _number(suffix) > (most := 3 if suffix.key == "precise" else 1):
                raise Refusal(f"{suffix.key} takes 0..{most}", suffix.column)
            _set(flags, _LETTERS.get(suffix.key, "p"), suffix)
    levels = [count for letter, count in flags.items() if letter in "ukh"]
    if levels and not any(levels):
        column = next(suffix.column for suffix in suffixes if suffix.key in ("u", "k", "h", "hv"))
        raise Refusal("no privilege level is switched on, so nothing would be counted; add u=1 or k=1", column)
    own = [suffix.value or "" for suffix in suffixes if not suffix.key]
    return "".join([*(letter for letter, count in flags.items() for _ in range(count)), *own])


def format_terms(terms: dict[str, int]) -> str:
    return ",".join(f"{name}={value if name in _SETTINGS else show_number(value)}" for name, value in terms.items())


def _set(values: dict[str, int], name: str, suffix: Suffix) -> None:
    if values.setdefault(name, _number(suffix)) != _number(suffix):
        raise Refusal(f"{suffix.key} is given twice, with different values", suffix.column)


def _number(suffix: Suffix) -> int:
    text = "1" if suffix.value is None else suffix.value
    if suffix.key not in _NEED_VALUES:
        text = _TRUTHS.get(text, text)
    # libpfm4 reads a leading zero as octal and perf does not.
    if not re.fullmatch(r"0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,19}", text):
        raise Refusal(f"{suffix.key} takes a number, in hex or with no leading zero, not '{text}'", suffix.column)
    return int(text, 0)
