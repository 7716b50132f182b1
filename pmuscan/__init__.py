"""Tells what a Linux machine can count, and exactly how. docs/library.md lists what is public."""

from __future__ import annotations

from pmuscan.lazy import lazy_names
from pmuscan.version import __version__

TYPE_CHECKING = False  # so that `import pmuscan` does not load typing

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr
    from pmuscan.abi.formats import Format
    from pmuscan.count.counter import Counter
    from pmuscan.errors import CatalogError, CountError, InputError, PmuscanError, RootError, SpecError
    from pmuscan.explain import Explanation
    from pmuscan.live.doctor import Finding
    from pmuscan.machine import Machine, cpus, scan
    from pmuscan.metrics.bindings import Metric
    from pmuscan.plan.plans import Plan, PlannedGroup
    from pmuscan.report.readings import Count, MetricValue
    from pmuscan.report.reports import Report
    from pmuscan.resolve.cpumodel import Cpu
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.resolve.support import Support
    from pmuscan.roots.stored import presets
    from pmuscan.search.ranking import Hit
    from pmuscan.spec.decoder import Decoding, Match
    from pmuscan.spec.event import Event
    from pmuscan.sysfs.pmu import BranchCounters, Pmu, SysfsEvent

__all__ = [
    "Attr",
    "BranchCounters",
    "CatalogError",
    "Count",
    "CountError",
    "Counter",
    "Cpu",
    "Decoding",
    "Event",
    "EventInfo",
    "Explanation",
    "Finding",
    "Format",
    "Hit",
    "InputError",
    "Machine",
    "Match",
    "Metric",
    "MetricValue",
    "Plan",
    "PlannedGroup",
    "Pmu",
    "PmuscanError",
    "Report",
    "RootError",
    "SpecError",
    "Support",
    "SysfsEvent",
    "__version__",
    "cpus",
    "presets",
    "scan",
]

if not TYPE_CHECKING:
    __getattr__, __dir__ = lazy_names(
        globals(),
        {
            "errors": "CatalogError CountError InputError PmuscanError RootError SpecError",
            "abi.formats": "Format",
            "live.doctor": "Finding",
            "machine": "Machine cpus scan",
            "count.counter": "Counter",
            "resolve.cpumodel": "Cpu",
            "report.readings": "Count MetricValue",
            "report.reports": "Report",
            "plan.plans": "Plan PlannedGroup",
            "resolve.support": "Support",
            "search.ranking": "Hit",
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
