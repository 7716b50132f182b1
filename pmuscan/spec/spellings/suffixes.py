"""What follows an event's name in libpfm4 (`:c=1:i:u`) and in Intel's tools (`:c1:i1:USER`), as perf's terms."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from pmuscan.abi.terms import show_number
from pmuscan.spec.event import Refusal
from pmuscan.sysfs.pmu import Pmu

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
