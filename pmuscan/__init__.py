"""Tells what a Linux machine can count, and exactly how. docs/library.md lists what is public."""

from pmuscan.version import __version__ as __version__

TYPE_CHECKING = False  # so that `import pmuscan` does not load typing

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr as Attr
    from pmuscan.abi.formats import Format as Format
    from pmuscan.count.counter import Counter as Counter
    from pmuscan.errors import CatalogError as CatalogError
    from pmuscan.errors import CountError as CountError
    from pmuscan.errors import InputError as InputError
    from pmuscan.errors import PmuscanError as PmuscanError
    from pmuscan.errors import RootError as RootError
    from pmuscan.errors import SpecError as SpecError
    from pmuscan.explain import Explanation as Explanation
    from pmuscan.live.doctor import Finding as Finding
    from pmuscan.machine import Machine as Machine
    from pmuscan.machine import cpus as cpus
    from pmuscan.machine import scan as scan
    from pmuscan.metrics.bindings import Metric as Metric
    from pmuscan.plan.plans import Plan as Plan
    from pmuscan.plan.plans import PlannedGroup as PlannedGroup
    from pmuscan.report.comparison import Comparison as Comparison
    from pmuscan.report.comparison import compare as compare
    from pmuscan.report.difference import Difference as Difference
    from pmuscan.report.readings import Count as Count
    from pmuscan.report.readings import MetricValue as MetricValue
    from pmuscan.report.reports import Report as Report
    from pmuscan.resolve.cpumodel import Cpu as Cpu
    from pmuscan.resolve.listing import EventInfo as EventInfo
    from pmuscan.resolve.support import Support as Support
    from pmuscan.roots.stored import presets as presets
    from pmuscan.search.ranking import Hit as Hit
    from pmuscan.spec.decoder import Decoding as Decoding
    from pmuscan.spec.decoder import Match as Match
    from pmuscan.spec.event import Event as Event
    from pmuscan.sysfs.pmu import BranchCounters as BranchCounters
    from pmuscan.sysfs.pmu import Pmu as Pmu
    from pmuscan.sysfs.pmu import SysfsEvent as SysfsEvent
else:
    # Each is imported on first use, so that a command pays only for what it needs.
    _MODULES = {
        "abi.attr": "Attr",
        "abi.formats": "Format",
        "count.counter": "Counter",
        "errors": "CatalogError CountError InputError PmuscanError RootError SpecError",
        "explain": "Explanation",
        "live.doctor": "Finding",
        "machine": "Machine cpus scan",
        "metrics.bindings": "Metric",
        "plan.plans": "Plan PlannedGroup",
        "report.comparison": "Comparison compare",
        "report.difference": "Difference",
        "report.readings": "Count MetricValue",
        "report.reports": "Report",
        "resolve.cpumodel": "Cpu",
        "resolve.listing": "EventInfo",
        "resolve.support": "Support",
        "roots.stored": "presets",
        "search.ranking": "Hit",
        "spec.decoder": "Decoding Match",
        "spec.event": "Event",
        "sysfs.pmu": "BranchCounters Pmu SysfsEvent",
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
    __all__ = ["__version__", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pmuscan' has no attribute '{name}'")
        globals()[name] = getattr(__import__(f"pmuscan.{_HOMES[name]}", fromlist=[name]), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
