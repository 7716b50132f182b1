"""scan() wires a root to catalogs, and Machine answers questions about the two."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pmuscan.catalog.locations import builtin_catalog, open_catalog
from pmuscan.catalog.tableset import Catalog
from pmuscan.errors import PmuscanError, SpecError
from pmuscan.resolve.index import EventIndex
from pmuscan.resolve.verdicts import Judge
from pmuscan.roots.paths import Modeller
from pmuscan.roots.root import Root, RootSource, open_root
from pmuscan.store import catalogs_from_environment, store_folder
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

if TYPE_CHECKING:
    from pmuscan.abi.attr import Attr, ByteOrder
    from pmuscan.catalog.compat import CompatSyntax
    from pmuscan.count.counter import Counter
    from pmuscan.count.request import Per
    from pmuscan.explain import Explanation
    from pmuscan.live.doctor import Finding
    from pmuscan.metrics.bindings import Metric, Metrics
    from pmuscan.plan.plans import Plan
    from pmuscan.report.reports import Report
    from pmuscan.resolve.cpumodel import Cpu
    from pmuscan.resolve.listing import EventInfo
    from pmuscan.search.ranking import Hit, Searcher
    from pmuscan.spec.decoder import Decoder, Decoding
    from pmuscan.spec.encoder import Encoder
    from pmuscan.spec.event import Event

Path = str | os.PathLike[str]


class Machine:
    """What one machine can count. Made by scan(); scan again for a fresh view."""

    def __init__(
        self,
        root: Root,
        catalogs: Sequence[Catalog],
        cpuid: str | None = None,
        compat_syntax: CompatSyntax = "auto",
        *,
        ask_kernel: bool = True,
    ) -> None:
        self.hardware = hardware = Hardware(root, cpuid)
        probe = None
        if root.live and ask_kernel:
            from pmuscan.live.trial import try_generic

            probe = try_generic
        self.index = EventIndex(Judge(hardware, catalogs, compat_syntax), probe)
        self.pmus, self.core_pmus, self.cpuid_of = hardware.pmus, hardware.core_pmus, hardware.cpuid_of

    @property
    def arch(self) -> str | None:
        return self.hardware.arch

    @property
    def cpuid(self) -> str | None:
        return self.hardware.cpuid

    @property
    def byte_order(self) -> ByteOrder:
        return self.hardware.byte_order

    @property
    def online_cpus(self) -> tuple[int, ...] | None:
        return self.hardware.online_cpus

    @property
    def warnings(self) -> list[str]:
        """What was wrong in the files and tables read so far."""
        return list(self.hardware.reader.warnings)

    def __repr__(self) -> str:
        return f"<Machine {self.hardware.root.label}: {len(self.pmus)} PMUs>"

    def find_pmus(self, pattern: str) -> list[Pmu]:
        """By name or alias, with or without `uncore_` and the instance number, or by glob."""
        from pmuscan.resolve.selectors import pmus_named

        return pmus_named(self.hardware, pattern)

    def events(
        self, *patterns: str, pmu: str | None = None, deprecated: bool = False, unsupported: bool = False
    ) -> list[EventInfo]:
        """The events that match one of the globs and all of the words. A pattern with ':' brings tracepoints."""
        from pmuscan.resolve.listing import list_events

        pmus = list(self.pmus.values()) if pmu is None else self.find_pmus(pmu)
        found = list_events(self.index, pmus, deprecated, unsupported)
        if not patterns and pmu is None:
            return found
        from pmuscan.resolve.listing import TRACEPOINT, list_tracepoints
        from pmuscan.resolve.selectors import Search

        may_trace = pmu is None or any(chosen.name == TRACEPOINT for chosen in pmus)
        if pmu == TRACEPOINT or (may_trace and any(":" in pattern for pattern in patterns)):
            found += list_tracepoints(self.hardware.tracefs, patterns)
            if self.hardware.tracefs.problem:
                self.hardware.warn(f"no tracepoints: {self.hardware.tracefs.problem}")
        return list(filter(Search(patterns).matches_event, found))

    def encode(self, spec: str) -> list[Event]:
        """One event for each PMU that has it. Raises SpecError."""
        try:
            events = self.encoder.encode(spec)
        except SpecError as error:
            raise self.metric_index.with_hint(error) from None
        if len(events) == 1 or all(event.group is None for event in events):
            return events
        from pmuscan.plan.models import MachineCounters

        return MachineCounters(self.index).with_warnings(events)

    def decode(self, what: str | Attr | bytes) -> Decoding:
        """The names and terms of a spec such as r20d1, of an Attr, or of a packed attr. Raises SpecError."""
        return self._decoder.decode(what)

    def explain(self, name: str) -> Explanation:
        """Why this machine has or lacks an event or metric."""
        from pmuscan.explain import explain

        return explain(self.encoder, self.metric_index, name.strip())

    def metrics(self, *patterns: str, unavailable: bool = False) -> list[Metric]:
        """The metrics that can be counted here; with `unavailable`, the others too."""
        from pmuscan.metrics.bindings import list_metrics

        return list_metrics(self.metric_index, patterns, unavailable=unavailable)

    def search(self, *words: str, limit: int | None = None) -> list[Hit]:
        """Events and metrics by meaning, best first."""
        return self._searcher.search(" ".join(words))[:limit]

    def plan(
        self,
        *specs: str,
        metrics: Iterable[str] = (),
        topdown: int | None = None,
        counters: int | Mapping[str, int] | None = None,
        watchdog: bool | None = None,
    ) -> Plan:
        """The fewest groups in which the kernel can count these events and metrics, system-wide."""
        from pmuscan.plan.planner import plan_for

        return plan_for(self.metric_index, specs, _names(metrics), topdown, counters, watchdog)

    def count(
        self,
        *specs: str,
        metrics: Iterable[str] = (),
        topdown: int | None = None,
        pids: Iterable[int] = (),
        tids: Iterable[int] = (),
        cpus: str | Iterable[int] | None = None,
        cgroups: Iterable[str] = (),
        per: Per | None = None,
        assume_live: bool = False,
    ) -> Counter:
        """Opens events on the running machine, for this thread unless another target is named."""
        from pmuscan.count.counter import Counter
        from pmuscan.count.request import Request

        request = Request(specs, _names(metrics), topdown, list(pids), list(tids), cpus, per, assume_live)
        return Counter(self.metric_index, request._replace(cgroups=_names(cgroups)))

    def evaluate(
        self,
        output: Path | Mapping[str, float | None],
        *specs: str,
        metrics: Iterable[str] = (),
        topdown: int | None = None,
        tsc_hz: float | None = None,
        duration: float | None = None,
    ) -> list[Report]:
        """A report for each run or interval of `perf stat`'s text, or of a pathlib.Path to it; or one for a dict."""
        from pmuscan.perfstat.evaluate import evaluate_output

        index, names = self.metric_index, _names(metrics)
        return list(evaluate_output(index, output, specs, names, topdown, tsc_hz=tsc_hz, duration=duration))

    def doctor(self, *specs: str, all_events: bool = False) -> list[Finding]:
        """What stands in the way of counting. Only on the running machine does it open events."""
        from pmuscan.live.doctor import diagnose

        return diagnose(self.encoder, specs, all_events=all_events)

    def snapshot(self) -> str:
        """The machine's files as one text, which is a valid root once saved."""
        from pmuscan.roots.snapshot import snapshot_text

        return snapshot_text(self._capture())

    def write_snapshot(self, path: Path, *, overwrite: bool = False) -> None:
        from pmuscan.fileio.atomic import atomic_file

        with atomic_file(os.fspath(path), overwrite=overwrite) as output:
            output.write(self.snapshot().encode())

    def write_tree(self, path: Path, *, overwrite: bool = False) -> None:
        """The machine as a real folder tree, which perf reads with SYSFS_PATH=PATH/sys."""
        from pmuscan.roots.tree import write_tree

        write_tree(self._capture(), os.fspath(path), overwrite=overwrite)

    def _capture(self) -> dict[str, bytes]:
        from pmuscan.roots.capture import capture
        from pmuscan.roots.cpufiles import set_cpuid

        contents = capture(self.hardware.root.files, self.hardware.warn, live=self.hardware.root.live)
        try:
            if self.hardware.cpus.override:
                set_cpuid(contents, self.hardware.cpus.override)
        except ValueError as error:
            raise PmuscanError(str(error)) from None
        return contents

    @property
    def path(self) -> str | None:
        """The root as it was named; None for the running machine."""
        return None if self.hardware.root.live else self.hardware.root.label

    @cached_property
    def metric_index(self) -> Metrics:
        from pmuscan.metrics.bindings import Metrics

        return Metrics(self.encoder)

    @cached_property
    def _searcher(self) -> Searcher:
        from pmuscan.search.ranking import Searcher

        return Searcher(self.events(), self.metrics(), self.hardware)

    @cached_property
    def _decoder(self) -> Decoder:
        from pmuscan.spec.decoder import Decoder

        return Decoder(self.encoder)

    @cached_property
    def encoder(self) -> Encoder:
        from pmuscan.spec.builder import Builder
        from pmuscan.spec.encoder import Encoder

        return Encoder(Builder(self.index))


def scan(
    root: RootSource | None = None,
    *,
    cpuid: str | None = None,
    catalogs: Path | Iterable[Path] = (),
    builtin: bool = True,
    user_catalogs: bool = True,
    compat_syntax: CompatSyntax = "auto",
    ask_kernel: bool = True,
) -> Machine:
    """This machine, or the one in a folder, snapshot, YAML file, `preset:NAME` or `cpu:ID`; see docs/library.md."""
    if compat_syntax not in ("auto", "glob", "regex"):
        raise PmuscanError(f"compat_syntax is auto, glob or regex, not '{compat_syntax}'")
    if root is None:
        cpuid = cpuid or os.environ.get("PERF_CPUID")
    tables = open_catalogs(catalogs, builtin=builtin, user_catalogs=user_catalogs)
    return Machine(
        open_root(root, modeller(tables)), tables, (cpuid or "").strip() or None, compat_syntax, ask_kernel=ask_kernel
    )


def modeller(catalogs: Sequence[Catalog]) -> Modeller:
    """What makes a `cpu:` root from these tables."""

    def model(cpu: str, warn: Callable[[str], None]) -> Mapping[str, Any]:
        from pmuscan.resolve.cpumodel import describe_cpu

        return describe_cpu(cpu, catalogs, warn)

    return model


def cpus(
    pattern: str = "*", *, catalogs: Path | Iterable[Path] = (), builtin: bool = True, user_catalogs: bool = True
) -> list[Cpu]:
    """The CPUs that the tables know. Each is a root, as `cpu:NAME`."""
    from pmuscan.resolve.cpumodel import list_cpus

    return list_cpus(open_catalogs(catalogs, builtin=builtin, user_catalogs=user_catalogs), pattern)


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def open_catalogs(paths: Path | Iterable[Path], *, builtin: bool, user_catalogs: bool) -> list[Catalog]:
    """Lowest precedence first."""
    named = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if user_catalogs:
        named[:0] = catalogs_from_environment()
    catalogs: list[Catalog] = [builtin_catalog()] if builtin else []
    if builtin and user_catalogs and os.path.exists(store_folder()):
        from pmuscan.store.registry import added_catalogs, open_added

        catalogs += map(open_added, added_catalogs())
    return catalogs + [open_catalog(path) for path in named]
