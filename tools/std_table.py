"""Rewrites the table in docs/std.md of which CPU has which std metric. Run it after a change to pmuscan/catalog/std."""

from __future__ import annotations

import re
from pathlib import Path

import pmuscan
from pmuscan.machine import open_catalogs
from pmuscan.resolve.cpumodel import list_cpus

PAGE = Path(__file__).resolve().parent.parent / "docs" / "std.md"
BETWEEN_MARKS = re.compile(r"(?<=<!-- tools/std_table.py writes from here -->\n).*(?=<!-- to here -->)", re.DOTALL)
TOPDOWN = ("frontend_bound", "bad_speculation", "backend_bound", "retiring")
COLUMNS = {
    "IPC": ("ipc",), "Clock": ("clock_rate",), "Branch": ("branch_miss_rate",), "L1d": ("l1d_mpki",),
    "L1i": ("l1i_mpki",), "L2": ("l2_mpki",), "LLC": ("llc_mpki",), "dTLB": ("dtlb_mpki",), "iTLB": ("itlb_mpki",),
    "Top-down": TOPDOWN,
}  # fmt: skip


def table() -> str:
    """One row for the CPUs of an architecture that have the same metrics."""
    rows: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for cpu in list_cpus(open_catalogs((), builtin=True, user_catalogs=False)):
        machine = pmuscan.scan(f"cpu:{cpu.name}", user_catalogs=False)
        available = {(metric.name, metric.pmu) for metric in machine.metrics("std")}
        for pmu in machine.core_pmus:
            has = (all((f"std.{name}", pmu.name) in available for name in names) for names in COLUMNS.values())
            label = f"{cpu.name} ({pmu.name})" if len(machine.core_pmus) > 1 else cpu.name
            rows.setdefault((cpu.arch, tuple("yes" if found else "-" for found in has)), []).append(label)
    lines = [["Architecture", "CPUs", *COLUMNS], ["---"] * (2 + len(COLUMNS))]
    lines += [[arch, ", ".join(names), *cells] for (arch, cells), names in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def current_page() -> str:
    page, count = BETWEEN_MARKS.subn(lambda _: table(), PAGE.read_text())
    if not count:
        raise SystemExit(f"{PAGE} has lost the comments between which the table stands")
    return page


if __name__ == "__main__":
    PAGE.write_text(current_page())
