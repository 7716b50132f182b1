"""The patterns of `list` and `metrics`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pmuscan.abi.pmunames import is_glob
from pmuscan.resolve.listing import EventInfo
from pmuscan.sysfs.tracefs import Tracefs

TRACEPOINT = "tracepoint"


class Search:
    """A name must match one of the globs, if there are any. Every word must be in the name or a description."""

    def __init__(self, patterns: Sequence[str]) -> None:
        words = [word for pattern in patterns for word in pattern.lower().split()]
        self._globs = [word for word in words if is_glob(word)]
        self._words = [word for word in words if not is_glob(word)]

    def matches(self, names: Sequence[str], *descriptions: str) -> bool:
        if self._globs and not any(fnmatchcase(name.lower(), glob) for glob in self._globs for name in names):
            return False
        text = "\n".join((*names, *descriptions)).lower()
        return all(word in text for word in self._words)

    def matches_event(self, info: EventInfo) -> bool:
        specs = [info.spec(pmu) for pmu in info.pmus] if info.qualified else []
        return self.matches([info.name, *specs], info.description, info.long_description)


def list_tracepoints(tracefs: Tracefs, patterns: Sequence[str]) -> Iterator[EventInfo]:
    """Those that the patterns with a ':' could match, or all."""
    found: dict[str, int] = {}
    for pattern in [pattern for pattern in patterns if ":" in pattern] or ["*:*"]:
        system, _, event = pattern.partition(":")
        found |= tracefs.find(system, event) if is_glob(pattern) else tracefs.find(f"*{system}", f"{event}*")
    for name, number in sorted(found.items()):
        yield EventInfo(name, (TRACEPOINT,), f"config={number:#x}", source="tracefs")
