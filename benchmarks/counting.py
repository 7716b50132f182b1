"""Measures `pmuscan stat` beside `perf stat`, and the costs of counting from Python. docs/speed.md has the figures.

Run it from the project's folder, with the Python of the installed pmuscan that is to be measured.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil
from compare import HERE, PMUSCAN, Row, seconds

import pmuscan

MACHINE, TOPDOWN = "sapphirerapids-2s", ("-a", "-M", "TopdownL1,TopdownL2,TopdownL3")
INTERVALS = 100_000


def ratio(ours: Sequence[str], theirs: Sequence[str], runs: int) -> str:
    """One round is thrown away, to warm the caches."""
    rounds = [(seconds(ours), seconds(theirs)) for _ in range(runs + 1)][1:]
    a, b = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
    return f"{statistics.median(x / y for x, y in rounds):.2f}  ({a:.0f} ms against {b:.0f} ms)"


def opened(command: Sequence[str]) -> str:
    """What a command opens on the last CPU, where neither program probes the kernel."""
    with tempfile.NamedTemporaryFile("r") as log:
        seconds(command, os.environ | {"FAKE_COUNTERS_LOG": log.name})
        events = [json.loads(line) for line in log]
    last = max(event["cpu"] for event in events)
    leaders = [event["leader"] for event in events if event["cpu"] == last]
    return f"{len(leaders)} events in {len(set(leaders))} groups"


def topdown(options: argparse.Namespace) -> Iterator[Row]:
    ask = [str(options.tools / "ask-stat"), MACHINE]
    tables = subprocess.check_output([options.tools / "ask-perf", "tables"], text=True).strip()
    ours = [*ask, "--run", PMUSCAN, "stat", "--root", "{root}", "--assume-live", "--catalog", tables, *TOPDOWN, "true"]
    theirs = [*ask, *TOPDOWN, "true"]
    yield f"stat {' '.join(TOPDOWN)} on {MACHINE}, against perf", ratio(ours, theirs, options.runs)
    yield "opened on each CPU", f"{opened(ours)}; perf {opened(theirs)}"


def block(options: argparse.Namespace) -> Iterator[Row]:
    command = [options.tools / "guest", "--", "python3", "-c", (HERE / "empty_block.py").read_text()]
    yield "user instructions of an empty block, on the guest", subprocess.check_output(command, text=True).strip()


def intervals(options: argparse.Namespace) -> Iterator[Row]:
    """`stat -I 1` on this machine's software events."""
    command = [PMUSCAN, "stat", "-p", str(os.getpid()), "-e", "{task-clock,page-faults}:u", "-I", "1", "--json"]
    sizes = {}
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        for number, _ in enumerate(process.stderr or (), 1):
            if number in (INTERVALS // 100, INTERVALS):
                sizes[number] = psutil.Process(process.pid).memory_info().rss / 1e6
            if number == INTERVALS:
                process.terminate()
    yield "resident memory of stat -I", ", ".join(f"{size:.1f} MB after {at:,}" for at, size in sizes.items())


def reads(options: argparse.Namespace) -> Iterator[Row]:
    """By the kernel's own count of this process's read calls. It needs the right to count whole CPUs."""
    machine, process = pmuscan.scan(), psutil.Process()

    def calls(*groups: str) -> int:
        counter = machine.count(*groups, cpus="all")
        counter.read()
        before = process.io_counters().read_count
        counter.read()
        after = process.io_counters().read_count
        counter.close()
        return after - before

    one, other = "{cpu-clock,page-faults}", "{cs,migrations,minor-faults}"
    added = (calls(one, other) - calls(one)) / len(machine.online_cpus or ())
    yield "reads that one more group adds, for each CPU", f"{added:g}"


SECTIONS = {section.__name__: section for section in (topdown, block, intervals, reads)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--tools", type=Path, default=Path("../shared/tools"), help="with ask-stat and guest")
    parser.add_argument("--runs", type=int, default=7)
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        sys.exit(f"no such section: {', '.join(sorted(unknown))}")
    for name in options.sections or SECTIONS:
        for label, figure in SECTIONS[name](options):
            print(f"{label}: {figure}", flush=True)


if __name__ == "__main__":
    main()
