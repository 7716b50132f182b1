"""Texts that a POSIX regex matches."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pmuscan.catalog.patterns import bracket_end, matches

if TYPE_CHECKING:
    from random import Random

_ALPHABET = "0123456789ABCDEFabcdefxGHIJKLMNOPQRSTUVWXYZ,.-"
_QUANTIFIER = re.compile(r"[*+?]|\{(\d*)(,?)(\d*)\}")


def sample(pattern: str, chance: Random | None = None) -> str:
    """Of a valid regex. Without `chance`, it takes the first of every choice."""

    def pick(choices: int) -> int:
        return chance.randrange(choices) if chance else 0

    branches: list[list[tuple[str, int]]] = [[]]
    for atom, low, high in _atoms(pattern):
        if atom == "|":
            branches.append([])
        else:
            branches[-1].append((atom, low + pick(high - low + 1)))
    text = ""
    for atom, count in branches[pick(len(branches))]:
        for _ in range(count if len(text) < 100 else 0):
            if atom.startswith("("):
                text += sample(atom[1:-1], chance)
            elif atom == "." or atom.startswith("["):
                chars = [char for char in _ALPHABET if matches(atom, char)] or ["?"]
                text += chars[pick(len(chars))]
            elif atom not in "^$":
                text += atom[-1]
    return text


def _atoms(pattern: str) -> Iterator[tuple[str, int, int]]:
    """Each top-level atom, with how often it may repeat."""
    start = at = depth = 0
    while at < len(pattern):
        char = pattern[at]
        depth += (char == "(") - (char == ")")
        at = bracket_end(pattern, at) if char == "[" else at + 1 + (char == "\\")
        if depth:
            continue
        atom, low, high = pattern[start:at], 1, 1
        while found := _QUANTIFIER.match(pattern, at):
            low = {"*": 0, "?": 0, "+": 1}[found[0]] if len(found[0]) == 1 else int(found[1] or 0)
            high = 1 if found[0] == "?" else max(int(found[3]), low) if found[3] else low + 2 * (found[2] != "")
            at = found.end()
        yield atom, low, high
        start = at
