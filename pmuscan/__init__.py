"""Tells what a Linux machine can count, and exactly how. docs/library.md lists what is public."""

from __future__ import annotations

from pmuscan.lazy import lazy_names
from pmuscan.light import TYPE_CHECKING
from pmuscan.version import __version__

if TYPE_CHECKING:
    from pmuscan.errors import CatalogError, InputError, PmuscanError, RootError, SpecError
    from pmuscan.formats import Format
    from pmuscan.live.finding import Finding
    from pmuscan.machine import Machine, scan
    from pmuscan.resolve.attr import Attr
    from pmuscan.resolve.decoding import Decoding, Match
    from pmuscan.resolve.event import Event
    from pmuscan.resolve.explaining import Explanation
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.resolve.metrics import Metric
    from pmuscan.roots.loading import presets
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
    "presets",
    "scan",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(
        globals(),
        {
            "errors": "CatalogError InputError PmuscanError RootError SpecError",
            "formats": "Format",
            "live.finding": "Finding",
            "machine": "Machine scan",
            "resolve.attr": "Attr",
            "resolve.decoding": "Decoding Match",
            "resolve.event": "Event",
            "resolve.explaining": "Explanation",
            "resolve.listing": "EventInfo",
            "resolve.metrics": "Metric",
            "roots.loading": "presets",
            "sysfs.pmu": "BranchCounters Pmu SysfsEvent",
        },
    )
