"""POSIX extended regexes (regex(7)) and fnmatch patterns (glob(7)), matched under a time limit."""

import functools
import re
from typing import Any, Literal

from pmuscan import limits

_CLASSES = {
    "alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": r" \t", "cntrl": r"\x00-\x1f\x7f", "digit": "0-9",
    "graph": "!-~", "lower": "a-z", "print": " -~", "punct": r"!-/:-@\[-`{-~", "space": r" \t-\r",
    "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}  # fmt: skip
_GNU_ESCAPES = {"<": r"\b(?=\w)", ">": r"\b(?<=\w)", "`": r"\A", "'": r"\Z"}
_too_slow: set[str] = set()


class PatternError(ValueError):
    """A pattern that is invalid, or too slow to use."""


def matches(
    pattern: str, text: str, *, ignore_case: bool = False, how: Literal["fullmatch", "match", "search"] = "fullmatch"
) -> bool:
    compiled, needs_limit = _compile(pattern, ignore_case, len(text) <= 64)
    if not needs_limit:
        return getattr(compiled, how)(text) is not None
    try:
        if pattern not in _too_slow:  # so that a thousand PMUs do not each wait
            return getattr(compiled, how)(text, timeout=limits.MATCH_SECONDS) is not None
    except (TimeoutError, MemoryError):
        _too_slow.add(pattern)
    raise PatternError(f"matching it passed the time limit of {limits.MATCH_SECONDS} s")


def bracket_end(pattern: str, start: int, negations: str = "^") -> int:
    """The index after the bracket expression that opens at `start`, or 0 if it never closes."""
    at = start + 1
    at += pattern.startswith(tuple(negations), at)
    at += pattern.startswith("]", at)
    while at < len(pattern):
        if pattern[at] == "]":
            return at + 1
        close = pattern.find(":]", at + 2) if pattern.startswith("[:", at) else -1
        at = close + 2 if close > 0 else at + 1
    return 0


def glob_to_regex(glob: str) -> str:
    """The POSIX regex that matches what this fnmatch pattern does."""
    regex, at = "", 0
    while at < len(glob):
        char = glob[at]
        if char == "[" and (end := bracket_end(glob, at, "^!")):
            regex += "[^" + glob[at + 2 : end] if glob[at + 1] == "!" else glob[at:end]
            at = end
            continue
        if char in "*?":
            regex += ".*" if char == "*" else "."
        else:
            if char == "\\" and at + 1 < len(glob):
                at += 1
            regex += "\\" + glob[at] if glob[at] in ".[\\()*+?{|^$" else glob[at]
        at += 1
    return regex


@functools.lru_cache(maxsize=512)
def _compile(pattern: str, ignore_case: bool, short_text: bool) -> tuple[Any, bool]:
    """The compiled pattern, and whether it needs the time limit."""
    python, simple = _translate(pattern)
    flags = "(?sai)" if ignore_case else "(?sa)"
    try:
        if simple and short_text:  # cannot be slow, and `regex` takes long to import
            return re.compile(flags + python), False
    except re.error as error:
        raise PatternError(error.msg) from None
    import regex

    try:
        return regex.compile(flags + python), True
    except regex.error as error:
        raise PatternError(str(error).partition(" at position")[0]) from None


def _translate(pattern: str) -> tuple[str, bool]:
    """The pattern in Python's syntax, and whether it is too simple to backtrack for long."""
    if len(pattern) > limits.PATTERN_CHARS:
        raise PatternError(f"longer than the limit of {limits.PATTERN_CHARS} characters")
    parts: list[str] = []
    opened: list[int] = []
    atom: int | None = None  # where the thing that a quantifier would repeat starts
    quantifiers, repeats, nested, at = 0, 1, False, 0
    while at < len(pattern):
        char, end = pattern[at], at + 1
        if char in "*+?{":
            if atom is None:
                raise PatternError(f"'{char}' at position {at + 1} has nothing to repeat")
            if char == "{":
                end, most = _bound(pattern, at)
                repeats *= most
            repeated = "".join(parts[atom:])
            nested |= repeated.startswith("(")
            # The group keeps a second quantifier from meaning "lazy" or "possessive".
            parts[atom:] = [f"(?:{repeated}){pattern[at:end]}"]
            quantifiers += 1
        elif char == ")":
            if not opened:
                raise PatternError(f"')' at position {at + 1} closes nothing")
            atom = opened.pop()
            parts.append(char)
        elif char in "(|^$":
            if char == "(":
                opened.append(len(parts))
            atom = None
            parts.append(char)
        else:
            atom = len(parts)
            text, end = _atom(pattern, at)
            parts.append(text)
        if len(opened) > limits.NESTING or quantifiers > limits.NESTING or repeats > limits.PATTERN_REPEATS:
            raise PatternError(f"past the limit of {limits.NESTING} levels or {limits.PATTERN_REPEATS} repeats")
        at = end
    if opened:
        raise PatternError("a '(' is never closed")
    return "".join(parts), not nested and quantifiers <= 2 and pattern.count("(") <= 2 and pattern.count("|") <= 16


def _bound(pattern: str, at: int) -> tuple[int, int]:
    bound = re.match(r"\{(?=[\d,])(\d{0,9})(?:,(\d{0,9}))?\}", pattern[at:], re.ASCII)
    if not bound:
        raise PatternError(f"'{{' at position {at + 1} starts no count such as {{2,4}}")
    return at + bound.end(), max(int(bound[1] or 1), int(bound[2] or 1), 1)


def _atom(pattern: str, at: int) -> tuple[str, int]:
    char = pattern[at]
    if char == "[":
        end = bracket_end(pattern, at)
        if not end:
            raise PatternError("a '[' is never closed")
        return _bracket(pattern[at + 1 : end - 1]), end
    if char != "\\":
        return char if char == "." else re.escape(char), at + 1
    if at + 1 == len(pattern):
        raise PatternError("it ends in a backslash")
    escaped = pattern[at + 1]
    # As in glibc: \w is a class, but \d is the letter d.
    known = f"(?:\\{escaped})" if escaped in "wWsSbB123456789" else _GNU_ESCAPES.get(escaped)
    return known or re.escape(escaped), at + 2


def _bracket(body: str) -> str:
    python = "[^" if body.startswith("^") else "["
    at = len(python) - 1
    while at < len(body):
        if body.startswith("[:", at) and (close := body.find(":]", at + 2)) > 0:
            if body[at + 2 : close] not in _CLASSES:
                raise PatternError(f"{body[at : close + 2]} is no character class")
            python += _CLASSES[body[at + 2 : close]]
            at = close + 2
        elif body.startswith("-", at + 1) and at + 2 < len(body):
            python += f"{re.escape(body[at])}-{re.escape(body[at + 2])}"
            at += 3
        else:
            python += re.escape(body[at])
            at += 1
    return python + "]"
