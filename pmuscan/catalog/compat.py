"""Compat values: which PMU identifiers a table entry is for. docs/tables.md gives the rules."""

import functools
from typing import Literal, NamedTuple

from pmuscan.catalog.patterns import PatternError, bracket_end, glob_to_regex, matches

CompatSyntax = Literal["auto", "glob", "regex"]
Dialect = Literal["regex", "glob", "either"]

_REGEX_SIGNS = (*"()|+^${\\", ".*", ".?", "[:")
_GLOB_SIGNS = ("*", "?", "[!")


class TokenVerdict(NamedTuple):
    token: str
    dialect: Dialect
    matched: bool
    reason: str
    invalid: bool = False


@functools.lru_cache(maxsize=1024)
def judge_compat(compat: str, identifier: str, syntax: CompatSyntax) -> tuple[TokenVerdict, ...]:
    """A verdict for each token; one match is enough."""
    return tuple(_judge(token, dialect, identifier) for token, dialect in compat_tokens(compat, syntax))


def respects_case(verdict: TokenVerdict, identifier: str) -> bool:
    """Whether a token that matched would also match with letter case respected."""
    if verdict.dialect == "regex" or matches(glob_to_regex(verdict.token), identifier):
        return True
    try:
        return verdict.dialect == "either" and matches(verdict.token, identifier)
    except PatternError:
        return False


def compat_tokens(compat: str, syntax: CompatSyntax) -> list[tuple[str, Dialect]]:
    if syntax == "regex":
        return [(compat, "regex")]
    return [(token, "glob" if syntax == "glob" else _dialect(token)) for token in _split(compat)]


def _split(compat: str) -> list[str]:
    """At each ';' outside brackets and parentheses."""
    tokens, start, depth, at = [], 0, 0, 0
    closable = compat.rfind("]")
    while at < len(compat):
        char, after = compat[at], at + 1
        if char == "\\":
            after += 1
        elif char == "[" and at < closable:
            after = bracket_end(compat, at, "^!") or after
        elif char in "()":
            depth = depth + 1 if char == "(" else max(depth - 1, 0)
        elif char == ";" and not depth:
            tokens.append(compat[start:at])
            start = after
        at = after
    return [token.strip() for token in (*tokens, compat[start:]) if token.strip()]


def _dialect(token: str) -> Dialect:
    if any(sign in token for sign in _REGEX_SIGNS):
        return "regex"
    return "glob" if any(sign in token for sign in _GLOB_SIGNS) else "either"


def _judge(token: str, dialect: Dialect, identifier: str) -> TokenVerdict:
    def verdict(matched: bool, reason: str) -> TokenVerdict:
        return TokenVerdict(token, dialect, matched, reason)

    regex = glob_to_regex(token) if dialect == "glob" else token
    try:
        as_glob = dialect != "regex" and matches(glob_to_regex(token), identifier, ignore_case=True)
        if as_glob or (dialect != "glob" and matches(token, identifier)):
            return verdict(True, "matches")
        if matches(regex, identifier, ignore_case=dialect == "glob", how="match"):
            ending = ".*" if dialect == "regex" else "*"
            return verdict(False, f"matches only a prefix of the identifier; it must match all of it (add {ending})")
        if matches(regex, identifier, ignore_case=True):
            return verdict(False, "differs only in letter case, which a regex respects")
        if matches(regex, identifier, how="search"):
            return verdict(False, "matches only a part of the identifier; it must match all of it")
    except PatternError as error:
        return TokenVerdict(token, dialect, False, f"cannot be used: {error}", invalid=True)
    return verdict(False, "does not match")
