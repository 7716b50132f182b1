"""The kernel's CPU list text, such as 0-3,8 (Documentation/admin-guide/cputopology.rst)."""

import functools
from collections.abc import Iterable

from pmuscan import limits


@functools.lru_cache(maxsize=64)  # sibling PMUs share one tuple
def parse_cpus(text: str) -> tuple[int, ...]:
    """The CPUs in order. Empty text is the empty list; anything malformed raises ValueError."""
    spans = []
    for span in text.split(",") if text.strip() else ():
        ends = [end.strip() for end in span.split("-")]
        if len(ends) > 2 or not all(end.isascii() and end.isdigit() and len(end) < 20 for end in ends):
            raise ValueError(f"expected a CPU list such as 0-3,8, not '{text[:40]}'")
        first, last = int(ends[0]), int(ends[-1])
        if first > last:
            raise ValueError(f"the CPU range {span} runs backwards")
        if last >= limits.CPUS:
            raise ValueError(f"CPU {last} is past the limit of {limits.CPUS} CPUs")
        spans.append((first, last))
    cpus: list[int] = []
    for first, last in sorted(spans):
        cpus += range(max(first, cpus[-1] + 1) if cpus else first, last + 1)
    return tuple(cpus)


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of consecutive numbers."""
    found: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if found and found[-1][1] == number - 1:
            found[-1] = found[-1][0], number
        else:
            found.append((number, number))
    return found


def format_cpus(cpus: Iterable[int]) -> str:
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs(cpus))
