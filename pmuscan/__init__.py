"""Tells what a Linux machine can count, and exactly how. docs/library.md lists what is public."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pmuscan.lazy import lazy_names
from pmuscan.version import __version__

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr
    from pmuscan.abi.formats import Format
    from pmuscan.errors import CatalogError, InputError, PmuscanError, RootError, SpecError
    from pmuscan.explain import Explanation
    from pmuscan.live.finding import Finding
    from pmuscan.machine import Machine, scan
    from pmuscan.metrics.bindings import Metric
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.roots.stored import presets
    from pmuscan.spec.decoder import Decoding, Match
    from pmuscan.spec.event import Event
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
            "abi.formats": "Format",
            "live.finding": "Finding",
            "machine": "Machine scan",
            "abi.attr": "Attr",
            "spec.decoder": "Decoding Match",
            "spec.event": "Event",
            "explain": "Explanation",
            "resolve.listing": "EventInfo",
            "metrics.bindings": "Metric",
            "roots.stored": "presets",
            "sysfs.pmu": "BranchCounters Pmu SysfsEvent",
        },
    )
