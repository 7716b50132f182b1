"""Numbers and `name=value` lists, as sysfs, event tables and specs all write them."""

from __future__ import annotations

import re

WORDS = ("config", "config1", "config2", "config3", "config4")
WORD_MASK = (1 << 64) - 1
EVENT_DETAILS = (".scale", ".unit", ".per-pkg", ".snapshot")  # the files beside an event's own in sysfs

_NUMBER = re.compile(r"0[xX][0-9a-fA-F]{1,64}|[0-9]{1,64}")
_TERM = rf"[A-Za-z_][\w.\-]*(?:=(?:{_NUMBER.pattern}|\?))?"
_TERMS = re.compile(rf"{_TERM}(?:,{_TERM})*", re.ASCII)


def parse_number(text: str) -> int:
    """Decimal or 0x hex. A leading zero does not mean octal."""
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"expected a decimal or 0x number, not '{text[:40]}'")
    return int(text, 16) if text[1:2] in ("x", "X") else int(text)


def parse_scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = 0.0
    if not 0 < scale < float("inf"):
        raise ValueError(f"expected a positive number such as 6.1e-5, not '{text[:40]}'")
    return scale


def clean_terms(text: str) -> str:
    """A checked list of terms, each `name`, `name=number` or `name=?`, without the spaces around its signs."""
    if _TERMS.fullmatch(text):
        return text
    terms = ",".join("=".join(map(str.strip, term.split("="))) for term in text.split(",")).rstrip(",")
    if not _TERMS.fullmatch(terms):
        raise ValueError(f"expected terms such as event=0x3c,umask=1, not '{text[:60]}'")
    return terms


def term_names(terms: str) -> list[str]:
    return [term.partition("=")[0] for term in terms.split(",") if term]


def parameters(terms: str) -> tuple[str, ...]:
    """The terms that the user must give a value."""
    return tuple(term[:-2] for term in terms.split(",") if term.endswith("=?")) if "?" in terms else ()


def show_number(value: int) -> str:
    return str(value) if value < 10 else hex(value)
