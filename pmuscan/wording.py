"""The phrases that many messages share: "did you mean", "and N more" and plurals."""

import re
from collections.abc import Iterable

_LEAST_LIKENESS = 0.7  # by difflib's ratio
_SHORTEST_TYPO = 4  # among shorter names, one edit leads to another real name


def did_you_mean(names: Iterable[str]) -> str:
    """The end of a message, or nothing if there are no names."""
    listed = ", ".join(names)
    return f"; did you mean {listed}?" if listed else ""


def near_names(name: str, known: Iterable[str], most: int = 3) -> list[str]:
    """For a name that is surely wrong: the known names that contain it, shortest first, or else those most like it."""
    import difflib

    spellings = {other.lower(): other for other in known}
    wanted = _without_separators(name)
    longer = [other for other in spellings if _contains(other, wanted)]
    found = sorted(longer, key=len) or difflib.get_close_matches(name.lower()[:200], spellings, most, _LEAST_LIKENESS)
    return [spellings[other] for other in found[:most]]


def one_typo_away(name: str, known: Iterable[str]) -> list[str]:
    """For a name that may well be a new one: the first known name that it is a typo of, if there is one.

    A typo is another letter case or separator, or one letter lost, added, swapped or replaced.
    """
    return next(([other] for other in known if other != name and _is_typo(name, other)), [])


def some_of(names: Iterable[str], most: int = 4) -> str:
    """`a, b, c, d and 12 more`"""
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:most]) + and_more(len(distinct) - most)


def and_more(left_out: int) -> str:
    """The end of a list that is cut short, or nothing if it is whole."""
    return f" and {left_out} more" if left_out > 0 else ""


def counted(count: int, noun: str) -> str:
    """`1 machine`, `2 branches`"""
    return f"{count} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def _without_separators(name: str) -> str:
    return re.sub(r"(?<![0-9])[\s_.-]|[\s_.-](?![0-9])", "", name.lower())  # 1_11 is not 11_1


def _contains(name: str, part: str) -> bool:
    """One or two letters are inside too many names, so they must start a word."""
    if len(part) > 2:
        return part in _without_separators(name)
    return len(part) == 2 and any(word.startswith(part) for word in re.split(r"[_.-]", name))


def _is_typo(name: str, other: str) -> bool:
    short, long = sorted((_without_separators(name), _without_separators(other)), key=len)
    at = next((at for at, char in enumerate(short) if char != long[at]), len(short))
    if short == long or len(long) < _SHORTEST_TYPO or not long[at].isalpha():
        return short == long
    is_swap = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # Replacing a word's first letter, or one of a short word, makes real names: cmask and umask, l1d and l1i.
    is_replaced = short[at + 1 :] == long[at + 1 :] and _outline(name) == _outline(other)
    return is_swap or is_replaced or short[at:] == long[at + 1 :]


def _outline(name: str) -> str:
    """With only the first letter of each long word."""
    return re.sub(r"([a-z])[a-z]{3,}", r"\1", name.lower())
