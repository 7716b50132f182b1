"""A running counter as Prometheus's metric families. docs/export.md describes them."""

import threading
from collections.abc import Iterator, Sequence

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pmuscan.abi.cpulist import format_cpus
from pmuscan.count.counter import Counter
from pmuscan.count.request import Request
from pmuscan.metrics.bindings import Metrics
from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.reports import Report

_EVENT_LABELS = ("event", "place", "pmu")
_USUAL_EVENTS = ("cpu-clock", "context-switches", "cpu-migrations", "page-faults", "cycles", "instructions")


class Exporter(Collector):
    """The caller turns `counter` on and ends each interval. Any thread may collect."""

    def __init__(self, index: Metrics, request: Request) -> None:
        if not (request.specs or request.metrics or request.topdown):
            standard = (index.metric(key) for key in index.entries if key[0].startswith("std."))
            request = request._replace(
                specs=[name for name in _USUAL_EVENTS if index.formulas.events_of(name)],
                metrics=[metric.name for metric in standard if metric.available],
            )
        self._index = index
        self.counter = Counter(index, request._replace(follows_cgroups=True, skips_unsupported=True))
        self._lock = threading.Lock()
        self._interval = Report(None)
        self._totals: dict[tuple[str, ...], tuple[float, float]] = {}  # as last read, and as last exported

    def end_interval(self) -> Sequence[str]:
        """Gives the warnings that the interval before did not have."""
        with self._lock:
            before, self._interval = self._interval, self.counter.interval()
        known = _warnings(before)
        return [warning for warning in _warnings(self._interval) if warning not in known]

    def collect(self) -> Iterator[Metric]:
        """Counts are read now: if they rose only once an interval, their rate() would beat with the scrapes."""
        events = CounterMetricFamily("pmuscan_event", "Events since counting began, scaled.", labels=_EVENT_LABELS)
        running = GaugeMetricFamily(
            "pmuscan_event_running_ratio", "Share of the last interval on a counter.", labels=_EVENT_LABELS
        )
        metrics = GaugeMetricFamily(
            "pmuscan_metric", "A metric over the last whole interval.", labels=("metric", "place", "pmu", "unit")
        )
        with self._lock:
            interval, earlier, self._totals = self._interval, self._totals, {}
            for labels, count in self._by_labels(self.counter.read()).items():
                if count.value is None:
                    continue
                if any(event.snapshot for event in self._index.formulas.events_of(count.name)):  # a level, which falls
                    metrics.add_metric((*labels, count.unit), count.value)
                    continue
                # An estimate for multiplexing can fall a little, and a cgroup can be made anew under its name.
                last, total = earlier.get(labels, (0, 0))
                self._totals[labels] = count.value, total + max(count.value - last, 0)
                events.add_metric(labels, self._totals[labels][1])
        for labels, count in self._by_labels(interval).items():
            if count.supported:
                running.add_metric(labels, count.running)
        values = {_labels(row.name, row.place, row.pmu, row.unit): row.value for row in interval.metrics}
        for labels, value in values.items():
            if value is not None:
                metrics.add_metric(labels, value)
        yield from (events, running, metrics, self._pmus())

    def _by_labels(self, report: Report) -> dict[tuple[str, ...], Count]:
        """A count on several core types gives just its parts, so that a sum over `pmu` has each event once."""
        rows: dict[tuple[str, ...], Count] = {}
        for count in report.counts:
            owners = {event.pmu.stem.rstrip("_") for event in self._index.formulas.events_of(count.name) if event.pmu}
            owner = owners.pop() if len(owners) == 1 else None
            rows |= {_labels(count.name, count.place, part.pmu or owner): part for part in count.parts or (count,)}
        return rows

    def _pmus(self) -> Metric:
        hardware, names = self._index.hardware, ("pmu", "kind", "cpus", "cpuid", "identifier", "model")
        family = GaugeMetricFamily("pmuscan_pmu_info", "A PMU of the machine.", labels=names)
        for pmu in hardware.pmus.values():
            facts = format_cpus(pmu.cpus or ()), hardware.cpuid_of(pmu), pmu.identifier, pmu.caps.get("pmu_name")
            family.add_metric(_labels(pmu.name, pmu.kind, *facts), 1)
        return family


def _warnings(report: Report) -> dict[str, None]:
    """With the reason for each name that has a value at no place."""
    rows: list[Count | MetricValue] = [*report.counts, *report.metrics]
    known = {row.name for row in rows if row.value is not None}
    missing = (f"{row.name} is left out: {row.reason}" for row in rows if row.name not in known)
    return dict.fromkeys((*report.warnings, *missing))


def _labels(*texts: str | None) -> tuple[str, ...]:
    """A cgroup's name can be any bytes, and a label only UTF-8."""
    return tuple((text or "").encode(errors="surrogateescape").decode(errors="backslashreplace") for text in texts)
