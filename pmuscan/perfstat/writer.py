"""A report as the rows of `perf stat -x SEP` and `perf stat -j`, for the scripts that parse those."""

import json
import math
import re
from collections.abc import Iterator

from pmuscan.perfstat.printouts import NOT_COUNTED, NOT_SUPPORTED
from pmuscan.report.readings import Count, MetricValue
from pmuscan.report.reports import Report
from pmuscan.resolve.generic import TIME_EVENTS
from pmuscan.terminal import printable

_BARE = ("interval", "counters", "variance", "event-runtime", "pcnt-running")  # -j quotes the rest, even a count
_AREAS = ("socket", "die", "cluster", "cache", "core", "node")


def perf_rows(report: Report, separator: str | None) -> Iterator[str]:
    """The lines of -x, or with no separator those of -j. As in perf, each core type or PMU instance has its own."""
    counts = [part for count in report.counts for part in count.parts or (count,)]
    first = next((count.place for count in counts if count.place), None)  # where perf shows the times
    rows: list[Count | MetricValue] = [
        c._replace(place=c.place or first) if c.name in TIME_EVENTS else c for c in counts
    ]
    rows += report.metrics
    if report.by_cgroup or report.per in _AREAS:  # perf prints these place by place
        order = {place: at for at, place in enumerate(dict.fromkeys(row.place for row in rows))}
        rows.sort(key=lambda row: order[row.place])
    is_json = separator is None
    pmus = {metric.name: metric.pmu for metric in report.metrics}
    on_several = {metric.name for metric in report.metrics if metric.pmu != pmus[metric.name]}
    for row in rows:
        prefix, cgroup = _place(report, row, is_json)
        if isinstance(row, Count):
            fields = prefix | _count(report, row, cgroup, is_json)
        else:
            name = f"{row.name} ({row.pmu})" if row.name in on_several else row.name
            fields = prefix | _metric(row, name, cgroup, is_json)
        if separator is None:
            pairs = (f'"{key}" : {text if key in _BARE else json.dumps(text)}' for key, text in fields.items())
            yield "{" + ", ".join(pairs) + "}\n"
        else:
            yield separator.join(map(printable, fields.values())) + "\n"


def _place(report: Report, row: Count | MetricValue, is_json: bool) -> tuple[dict[str, str], dict[str, str]]:
    """The fields before the count, and the cgroup, which stands after the event. Each is under its key in -j."""
    place, cgroup = row.place or "", {}
    if report.by_cgroup:
        place, _, cgroup["cgroup"] = place.partition(" ") if report.per else ("", "", place)
    prefix = {} if report.time is None else {"interval": f"{report.time:.9f}"}
    if report.per:
        prefix[report.per] = place.removeprefix("CPU") if is_json and report.per == "cpu" else place
    if report.per in _AREAS:
        prefix["counters"] = str((isinstance(row, Count) and row.cpus) or 1)
    return prefix, cgroup


def _count(report: Report, count: Count, cgroup: dict[str, str], is_json: bool) -> dict[str, str]:
    if count.value is None:
        value = NOT_COUNTED if count.supported else NOT_SUPPORTED
    else:
        decimals = 6 if is_json else 0 if count.unit in ("", "ns") else 2
        value = f"{count.value:.{decimals}f}"
    fields = {"counter-value": value, "unit": count.unit, "event": _name(count), **cgroup}
    if report.runs > 1:  # perf gives the standard error of the mean, in percent
        error = (count.spread or 0) / math.sqrt(report.runs) / count.value if count.value else 0
        fields["variance"] = f"{error * 100:.2f}" + ("" if is_json else "%")
    runtime = (report.duration or 0) * count.running if count.runtime is None else count.runtime
    fields["event-runtime"] = f"{runtime * 1e9:.0f}"
    fields["pcnt-running"] = f"{count.running * 100 if count.supported else 100:.2f}"
    return fields if is_json else fields | {"metric-value": "", "metric-unit": ""}


def _name(count: Count) -> str:
    """A part's name holds its PMU: cycles:u becomes cpu_core/cycles/u, and imc/a/ becomes uncore_imc_0/a/."""
    if count.pmu is None:
        return count.name
    start, slash, rest = count.name.partition("/")
    if not slash:
        name, _, modifiers = start.partition(":")
        return f"{count.pmu}/{name}/{modifiers}"
    is_pmu = re.split(r"[*?\[]", start)[0] in count.pmu
    return f"{count.pmu}/{rest}" if is_pmu else f"{count.pmu}/{start}{'' if rest.startswith('/') else ','}{rest}"


def _metric(metric: MetricValue, name: str, cgroup: dict[str, str], is_json: bool) -> dict[str, str]:
    """In the form that perf gives a metric that stands beside no count."""
    value = f"{metric.value:f}" if metric.value is not None else "nan" if is_json else ""
    fields = {"metric-value": value, "metric-unit": f"{metric.unit}  {name}".lstrip()}
    if not is_json:
        blank = dict.fromkeys(("counter-value", "unit", "event"), "")
        return blank | cgroup | {"event-runtime": "", "pcnt-running": ""} | fields
    if metric.over_threshold is not None:
        fields["metric-threshold"] = "bad" if metric.over_threshold else "good"
    return cgroup | fields
