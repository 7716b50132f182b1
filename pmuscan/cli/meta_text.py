"""The text forms of pmuscan meta."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded_in_full, natural_key
from pmuscan.perfdata import DataSource, Header, SpeInfo
from pmuscan.perfdata.branches.totals import BranchTotal, EventTotals
from pmuscan.perfdata.spe.cpu_models import cpu_name
from pmuscan.terminal import BOLD, emit, emit_table, emit_wrapped, warn

_MARGIN = 11
_ABSENT = "not recorded"
_MODES = {"file": "file mode", "pipe": "pipe mode", "directory": "directory"}
_LONGEST_NAME = 24


def show_header(header: Header) -> None:
    cpus = f"{header.nr_cpus_online} online, {header.nr_cpus_available} available"
    for label, text in (
        ("recording", f"{_MODES[header.mode]}, {header.byte_order}-endian"),
        ("events", ", ".join(header.events) or "none"),
        ("arch", header.arch),
        ("CPU id", header.cpuid),
        ("CPUs", None if header.nr_cpus_online is None else cpus),
    ):
        emit_wrapped(_ABSENT if text is None else text, _MARGIN, (BOLD, label))
    if header.hybrid_topology:
        _heading("Core PMUs and their CPUs")
        _pairs((name, cpus or "none online") for name, cpus in header.hybrid_topology.items())
    _show_types(header.pmu_mappings)
    _show_caps(header)
    if header.arm_spe:
        _show_spe(header.arm_spe, {number: name for name, number in (header.pmu_mappings or {}).items()})


def _heading(title: str, remark: str = "") -> None:
    emit()
    emit((BOLD, title), remark and f": {remark}")


def _pairs(rows: Iterable[tuple[str, str]]) -> None:
    """Names and their text. An overlong name gets its own line, so that it does not push every row aside."""
    listed = list(rows)
    margin = 4 + max((len(name) for name, _ in listed if len(name) <= _LONGEST_NAME), default=2)
    for name, text in listed:
        if len(name) + 4 > margin:
            emit_wrapped(name, 2)
            name = ""
        emit_wrapped(text, margin, "  " + name)


def _show_types(mappings: Mapping[str, int] | None) -> None:
    if not mappings:
        _heading("PMU types", _ABSENT if mappings is None else "none")
        return
    _heading("PMU types")
    emit_wrapped(" ".join(f"{name}={mappings[name]}" for name in sorted(mappings, key=natural_key)), 2)


def _show_caps(header: Header) -> None:
    if not header.pmu_caps:
        _heading("PMU caps", _ABSENT if header.pmu_caps is None else "none")
        return
    _heading("PMU caps")
    alike: dict[str, list[str]] = {}
    for pmu in sorted(header.pmu_caps, key=natural_key):
        text = " ".join(f"{name}={value}" for name, value in sorted(header.pmu_caps[pmu].items()))
        alike.setdefault(text or "none", []).append(pmu)
    _pairs((folded_in_full(pmus), text) for text, pmus in alike.items())
    if "cpu" in header.pmu_caps and header.pmu_mappings and "cpu" not in header.pmu_mappings:
        emit_wrapped("No PMU was named cpu: perf files a copy of one core PMU's caps under that name.", 2)


def _show_spe(spe: SpeInfo, pmu_names: Mapping[int, str]) -> None:
    def pmu(number: int | None) -> str:
        return "none" if number is None else pmu_names.get(number, f"type {number}")

    _heading("Arm SPE", f"version {spe.version}, {pmu(spe.pmu_type)}")
    if not spe.cpus:
        emit_wrapped("This record has no table of CPUs; the CPU id above is the only MIDR.", 2)
        return
    alike: dict[tuple[str, ...], list[int]] = {}
    for cpu in spe.cpus:
        event_filter = "-" if cpu.event_filter is None else hex(cpu.event_filter)
        row = cpu_name(cpu.midr) or "unknown", hex(cpu.midr), pmu(cpu.pmu_type), str(cpu.min_interval), event_filter
        alike.setdefault(row, []).append(cpu.cpu)
    # A row for each stretch of like CPUs keeps the first column narrow.
    rows = [(span, *row) for row, cpus in alike.items() for span in format_cpus(cpus).split(",")]
    rows.sort(key=lambda row: natural_key(row[0]))
    emit_table(("CPUs", "name", "MIDR", "PMU", "interval", "event filter"), rows)
    bound = {cpu.pmu_type for cpu in spe.cpus}
    unbound = [name for number, name in pmu_names.items() if name.startswith("arm_spe") and number not in bound]
    if unbound and None in bound:
        emit_wrapped(
            f"No CPU is bound to {folded_in_full(unbound)}. perf records one SPE PMU, so 'none' may be a CPU of it."
        )


def show_branches(tables: Sequence[EventTotals], top: int | None) -> None:
    any_saturated = False
    for place, table in enumerate(tables):
        if place:
            emit()
        counts = f"{_counted(table.samples, 'sample', 'samples')}, {_counted(len(table.rows), 'branch', 'branches')}"
        emit_wrapped(f"{table.event}: {counts}", style=BOLD)
        labels = [f"#{field}" for field in range(len(table.counters))]
        for label, name in zip(labels, table.counters, strict=True):
            emit_wrapped(name, 6, f"  {label}")
        if table.rows:
            any_saturated |= _show_totals(table, labels, top)
        if table.left_out:
            warn(f"{table.event}: {table.left_out} entries are past the limit of branches to sum; --json gives all")
    if any_saturated:
        emit()
        emit("+ marks a lower bound: the counter was saturated at least once.")


def _show_totals(table: EventTotals, labels: list[str], top: int | None) -> bool:
    """Rows are made twice, to measure and to print, since there may be a million."""
    titles = ["from", "to", "taken", *(label + " " for label in labels)]
    widths = [len(title) for title in titles]
    saturated = False
    for total in table.most_taken(top):
        widths = [max(width, len(cell)) for width, cell in zip(widths, _cells(total), strict=True)]
        saturated |= any(total.saturated)

    def line(cells: list[str]) -> str:
        return "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()

    emit((BOLD, line(titles)))
    for total in table.most_taken(top):
        emit(line(_cells(total)))
    if top is not None and len(table.rows) > top:
        emit(f"and {len(table.rows) - top} more")
    return saturated


def _cells(total: BranchTotal) -> list[str]:
    sums = (f"{value}{'+' if full else ' '}" for value, full in zip(total.sums, total.saturated, strict=True))
    return [hex(total.source), hex(total.target), str(total.taken), *sums]


def _counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def show_data_sources(decoded: Sequence[DataSource], midr: int | None, op: str) -> None:
    if midr is not None:
        emit(f"A {op} on {cpu_name(midr) or 'an unknown CPU'} (MIDR {midr:#x})")
    rows = [
        (hex(row.source), hex(row.data_src), row.text + (f": {row.reason}" if row.reason else "")) for row in decoded
    ]
    emit_table(("source", "data_src", "level"), rows)
