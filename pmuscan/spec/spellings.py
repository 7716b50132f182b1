"""libpfm4's and Intel's spellings, `prefix::EVENT:MASK:c=1:u` and `EVENT.MASK:c1:USER`, into perf's."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pmuscan import limits
from pmuscan.abi.pmunames import split_instance
from pmuscan.abi.terms import show_number
from pmuscan.resolve import generic
from pmuscan.spec.builder import Builder, raw_code
from pmuscan.spec.event import Refusal
from pmuscan.spec.libpfm import (
    KERNEL_PREFIXES,
    KERNEL_STARTS,
    Names,
    disputed_codes,
    kernel_name,
    numbers_of,
    pmus_of_prefix,
    preset_refusal,
    section_of,
)
from pmuscan.sysfs.pmu import Pmu

# A member of a list or group, up to any terms. The first two choices step over a breakpoint's length and over terms.
_MEMBER = re.compile(
    r"\bmem:\w+/[0-9]|/(?:'[^']*'|[^/'])*/|(?:^|(?<=[,{]))\s*(?!mem:)(?P<word>[\w.:=\-]+)(?=\s*(?:[,}/]|$))", re.ASCII
)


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


class _Suffix(NamedTuple):
    key: str
    value: str | None
    column: int


class Translation(NamedTuple):
    place: range  # of the other tool's spelling, in the spec
    text: str
    doubt: str


def without_foreign_syntax(spec: str) -> str:
    """For checking syntax with no machine: what only another tool could mean becomes a name of the same length."""

    def blanked(member: re.Match[str]) -> str:
        word = member["word"] or ""
        is_perfs = word.count(":") < 2 and not re.search(r":.*=", word)
        return member[0] if is_perfs else member[0].replace(":", "_").replace("=", "_")

    return _MEMBER.sub(blanked, spec) if len(spec) <= limits.SPEC_CHARS else spec


def respelled(builder: Builder, spec: str, is_perfs: Callable[[str], bool]) -> tuple[str, list[Translation]]:
    """The spec with each event of another tool in perf's spelling, and those changes. Raises Refusal."""
    text, end = "", 0
    translations = []
    for member in _MEMBER.finditer(spec) if len(spec) <= limits.SPEC_CHARS else ():
        word, start = member["word"], member.start("word")
        if word and len(word) <= limits.NAME_CHARS and _is_foreign(builder, word) and not is_perfs(word):
            try:
                found = Translation(range(start, start + len(word)), *_translate(builder, word))
            except Refusal as refusal:
                refusal.column = start + (refusal.column or 1)
                raise
            text, end = text + spec[end:start] + found.text, found.place.stop
            translations.append(found)
    return text + spec[end:], translations


def column_before(column: int, translations: list[Translation]) -> int:
    """A column of the respelt text as one of the user's."""
    for old, new, _ in translations:
        if column <= old.start:
            break
        if column <= old.start + len(new):
            return old.start + 1
        column += len(old) - len(new)
    return column


def _parts(word: str) -> tuple[str, str, list[tuple[str, int]]]:
    """The prefix, the event, and the unit masks and suffixes as written, each with its column."""
    prefix, colons, rest = word.partition("::") if "::" in word else ("", "", word)
    start = len(prefix + colons)
    pieces = [(piece[1], start + piece.start(1) + 1) for piece in re.finditer(r":([^:]*)", rest)]
    return prefix.lower(), rest.partition(":")[0], pieces


def _is_foreign(builder: Builder, word: str) -> bool:
    """Whether it looks more like another tool's event than like a typo in perf's syntax."""
    prefix, event, pieces = _parts(word)
    name = event.lower()
    if prefix or name.startswith(("papi_", *KERNEL_STARTS)):
        return True
    names = Names(builder.index, section_of(builder.hardware))
    if not pieces:
        return name in names.renamed or any(known.startswith(name + ".") for known in names.renamed if event.isupper())
    if names.family(name):
        return True
    if generic.core_event(name) or name in generic.SOFTWARE_EVENTS or raw_code(name[:16], 0) is not None:
        # Lone letters after one of perf's own names, as in cycles:i, are typos in its modifiers.
        keys = [suffix.key for piece in pieces if (suffix := _read_suffix(*piece))]
        return len(keys) == len(pieces) and any(keys) and (len(pieces) > 1 or len(pieces[0][0]) > 1)
    if names.terms(name) and len(pieces) == 1 and not _read_suffix(*pieces[0]):
        return False  # an unknown modifier
    # No tracepoint's system is in upper case.
    return event.isupper() or name in names.renamed or bool(names.terms(name))


def _translate(builder: Builder, word: str) -> tuple[str, str]:
    """perf's spelling, and any doubt about it. Raises Refusal, whose column counts within the word."""
    prefix, event, pieces = _parts(word)
    if event.lower().startswith("papi_"):
        raise preset_refusal(event)
    if not event or not all(text for text, _ in pieces):
        raise Refusal("expected an event, a unit mask or a modifier after each ':'")
    if prefix == "perf" and pieces and builder.hardware.tracefs.find(event, pieces[0][0]):
        return word.partition("::")[2], ""
    event, is_kernels = event.lower(), prefix in KERNEL_PREFIXES or event.lower().startswith(KERNEL_STARTS)
    pmus = pmus_of_prefix(builder.hardware, prefix) if prefix and prefix not in KERNEL_PREFIXES else []
    section = section_of(builder.hardware, pmus)
    names = Names(builder.index, section, pmus)
    if not (builder.hardware.core_pmus or pmus or is_kernels or names.terms(event) or event.startswith("unc_")):
        raise builder.no_core_pmu()
    masks, suffixes = _masks_and_suffixes(names, event, pieces)
    if masks == ["load_latency"] and any(suffix.key == "ldlat" for suffix in suffixes):
        masks = ["load_latency_gt_4"]  # the tables name each threshold, which ldlat then replaces
    if not masks and not names.terms(event) and raw_code(event, 0) is not None:
        name = event
    else:
        name = kernel_name(event, masks) if is_kernels else names.resolve(event, masks)
    text, doubt = _spelt(builder, name, names.terms(name), bool(pmus), suffixes)
    if (prefix or masks) and (theirs := disputed_codes(section).get(name)):
        doubt = f"libpfm4 encodes this name as {theirs}; the code here is that of Linux's table"
    return text, doubt


def _masks_and_suffixes(names: Names, event: str, pieces: list[tuple[str, int]]) -> tuple[list[str], list[_Suffix]]:
    masks: list[str] = []
    suffixes = []
    for text, column in pieces:
        suffix = _read_suffix(text, column)
        # UNC_C_LLC_VICTIMS:E and UNC_P_POWER_STATE:C0 are unit masks.
        if suffix and (text.islower() or not names.terms(".".join((event, *masks, text.lower())))):
            suffixes.append(suffix)
        elif text.lower() not in masks:
            masks.append(text.lower())
    return masks, suffixes


def _spelt(
    builder: Builder, name: str, found: dict[Pmu, str], chosen: bool, suffixes: list[_Suffix]
) -> tuple[str, str]:
    """`chosen` says that a prefix has picked the PMUs, which the text must then name."""
    pmus = list(found) or list(builder.hardware.core_pmus)
    terms, letters = _terms_of(suffixes, pmus), _letters_of(suffixes)
    own = [numbers_of(definition) for definition in found.values()]
    terms = {term: value for term, value in terms.items() if term == "cpu" or _changes(own, term, value)}
    target = _one_name(pmus)
    replaced = [term for term in terms if any(term in fields for fields in own)]
    if replaced and target and own.count(own[0]) == len(own):
        # perf would OR the new value into the event's own, so only plain terms mean the same to it.
        return f"{target}/{_format_terms(own[0] | terms)}/{letters}", ""
    if chosen and (pmus[0].kind != "core" or len(builder.hardware.core_pmus) > len(pmus)):
        listed = ",".join(filter(None, (name, _format_terms(terms))))
        targets = [target] if target else [pmu.name for pmu in pmus]
        return ",".join(f"{pmu}/{listed}/{letters}" for pmu in targets), ""
    if not terms:
        return f"{name}:{letters}" if letters else name, ""
    doubt = f"given this spelling, perf would OR {replaced[0]} into the event's own value" if replaced else ""
    return f"{name}/{_format_terms(terms)}/{letters}", doubt


def _changes(own: list[dict[str, int]], term: str, value: int) -> bool:
    return any(fields.get(term, 0) != value for fields in own or [{}])


def _one_name(pmus: list[Pmu]) -> str | None:
    """One PMU's name, or the name that uncore siblings share."""
    if len(pmus) == 1:
        return pmus[0].name
    stems = {split_instance(pmu.name)[0].rstrip("_") for pmu in pmus}
    return stems.pop() if len(stems) == 1 and pmus[0].kind != "core" else None


def _read_suffix(text: str, column: int) -> _Suffix | None:
    """None for what can only be a unit mask."""
    key, sign, value = text.lower().partition("=")
    if sign:
        return _Suffix(key, value, column)
    if key in _INTEL_WORDS:
        return _Suffix(_INTEL_WORDS[key], None, column)
    if key == "perf_metrics":  # only says which register Intel's tools read
        return _Suffix("", "", column)
    if intel := re.fullmatch(r"(c|e|i|eq)([0-9]+|0x[0-9a-f]+)", key):
        return _Suffix(intel[1], intel[2], column)
    if re.fullmatch(r"u0x[0-9a-f]+", key):
        return _Suffix("umask", key[1:], column)
    if _PERF_LETTERS.fullmatch(text) and key not in _KNOWN:
        return _Suffix("", text, column)
    return _Suffix(key, None, column) if key in _KNOWN and key not in _NEED_VALUES else None


def _terms_of(suffixes: Sequence[_Suffix], pmus: Sequence[Pmu]) -> dict[str, int]:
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


def _letters_of(suffixes: Sequence[_Suffix]) -> str:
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


def _format_terms(terms: dict[str, int]) -> str:
    return ",".join(f"{name}={value if name in _SETTINGS else show_number(value)}" for name, value in terms.items())


def _set(values: dict[str, int], name: str, suffix: _Suffix) -> None:
    if values.setdefault(name, _number(suffix)) != _number(suffix):
        raise Refusal(f"{suffix.key} is given twice, with different values", suffix.column)


def _number(suffix: _Suffix) -> int:
    text = "1" if suffix.value is None else suffix.value
    if suffix.key not in _NEED_VALUES:
        text = _TRUTHS.get(text, text)
    # libpfm4 reads a leading zero as octal and perf does not.
    if not re.fullmatch(r"0x[0-9a-f]{1,16}|0|[1-9][0-9]{0,19}", text):
        raise Refusal(f"{suffix.key} takes a number, in hex or with no leading zero, not '{text}'", suffix.column)
    return int(text, 0)
