"""Tells what a Linux machine can count, and exactly how. docs/library.md lists what is public."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pmuscan.version import __version__

if TYPE_CHECKING:
    from pmuscan.errors import CatalogError, InputError, PmuscanError, RootError, SpecError
    from pmuscan.live.finding import Finding
    from pmuscan.machine import Machine, scan
    from pmuscan.resolve.attr import Attr
    from pmuscan.resolve.decoding import Decoding, Match
    from pmuscan.resolve.event import Event
    from pmuscan.resolve.explaining import Explanation
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.resolve.metrics import Metric
    from pmuscan.sysfs.formats import Format
    from pmuscan.sysfs.pmu import BranchCounters, Pmu, SysfsEvent

__all__ = [
    "Attr",
    "BranchCounters",
    "CatalogError",
    "Decoding",
    "Event",
    "EventInfo",
    "Explanation",
    "Finding",
    "Format",
    "InputError",
    "Machine",
    "Match",
    "Metric",
    "Pmu",
    "PmuscanError",
    "RootError",
    "SpecError",
    "SysfsEvent",
    "__version__",
    "scan",
]

# Each name is imported on first use, so that a command pays only for what it needs.
_MODULES = {
    "errors": "CatalogError InputError PmuscanError RootError SpecError",
    "live.finding": "Finding",
    "machine": "Machine scan",
    "resolve.attr": "Attr",
    "resolve.decoding": "Decoding Match",
    "resolve.event": "Event",
    "resolve.explaining": "Explanation",
    "resolve.listing": "EventInfo",
    "resolve.metrics": "Metric",
    "sysfs.formats": "Format",
    "sysfs.pmu": "BranchCounters Pmu SysfsEvent",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                globals()[name] = getattr(__import__(f"pmuscan.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'pmuscan' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
