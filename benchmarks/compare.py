"""Runs pmuscan and real perf in turns on the same trees, and prints median ratios. docs/speed.md explains the rows.

Run it with the Python of the installed pmuscan that is to be measured.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pmuscan

HERE = Path(__file__).resolve().parent
PMUSCAN = str(Path(sys.executable).with_name("pmuscan"))
CHECKED_MACHINES, CHECKED_EVENTS, GROWTH = 12, 40, 10

Row = tuple[str, str]
Job = Callable[[], float]


class Setting(NamedTuple):
    perf: list[str]
    perf_python: list[str]
    catalog: str
    runs: int
    scratch: Path

    def scan(self, root: str) -> pmuscan.Machine:
        return pmuscan.scan(root, catalogs=self.catalog, user_catalogs=False)

    def ours(self, *args: object) -> Job:
        return lambda: seconds([PMUSCAN, *map(str, args), "--catalog", self.catalog])

    def theirs(self, root: str, *args: str) -> Job:
        environment = perf_environment(root)
        return lambda: seconds([*self.perf, *args], environment)

    def in_turns(self, *jobs: Job) -> list[tuple[float, ...]]:
        """One round is thrown away, to warm the caches."""
        return [tuple(job() for job in jobs) for _ in range(self.runs + 1)][1:]

    def ratio(self, first: Job, second: Job) -> str:
        rounds = self.in_turns(first, second)
        a, b = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
        return f"{statistics.median(x / y for x, y in rounds):5.2f}  ({a:.0f} ms against {b:.0f} ms)"


def perf_environment(root: str) -> dict[str, str]:
    """perf gets the tree, and is spared the host's tracepoints, which pmuscan does not list."""
    fake = {"SYSFS_PATH": f"{root}/sys", "PERF_CPUID": pmuscan.scan(root).cpuid or ""}
    return os.environ | fake | {"TRACEFS_PATH": "/nonexistent", "DEBUGFS_PATH": "/nonexistent"}


def seconds(command: Sequence[str], environment: dict[str, str] | None = None) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def peak_megabytes(*args: object) -> float:
    """Through a small parent, since a child starts with its parent's peak."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(subprocess.check_output([sys.executable, "-S", "-c", parent, PMUSCAN, *map(str, args)])) * 1024 / 1e6


def table_names(machine: pmuscan.Machine, *, core: bool | None = None) -> list[str]:
    infos = [info for info in machine.events() if info.source == "table" and not info.qualified]
    chosen = (info for info in infos if core is None or (machine.pmus[info.pmus[0]].kind == "core") == core)
    return list(dict.fromkeys(info.name for info in chosen))


def commands(setting: Setting, root: str) -> Iterator[Row]:
    listing = setting.ours("list", "--json", "--root", root)
    yield "list --json / perf list -j", setting.ratio(listing, setting.theirs(root, "list", "-j"))
    for core in (True, False):
        for name in table_names(setting.scan(root), core=core)[:1]:
            jobs = setting.ours("encode", name, "--root", root), setting.theirs(root, "record", "--dry-run", "-e", name)
            yield f"encode of one {'core' if core else 'uncore'} name / perf record --dry-run", setting.ratio(*jobs)

    def cold() -> float:
        shutil.rmtree(setting.scratch / "cache", ignore_errors=True)
        return listing()

    yield "list --json, empty cache / warm", setting.ratio(cold, listing)
    peak = peak_megabytes("list", "--json", "--root", root, "--catalog", setting.catalog)
    yield "list --json, peak memory", f"{peak:5.0f}  MB"


def in_process(setting: Setting, root: str) -> Iterator[Row]:
    """Each side runs in a new process, asks one name to load its tables, and is timed on the others."""
    names = "\n".join(table_names(setting.scan(root), core=True))

    def rate(command: list[str], environment: dict[str, str] | None = None) -> Job:
        return lambda: float(subprocess.check_output(command, input=names, env=environment, text=True))

    script = str(HERE / "names_per_second.py")
    sides = {"pmuscan": rate([sys.executable, script, root, setting.catalog])}
    if setting.perf_python:
        sides["perf's Python module"] = rate([*setting.perf_python, script], perf_environment(root))
    program = str(setting.scratch / "libpfm")
    pmu = {"8F": "spr", "AD": "gnr", "55": "skx"}.get((pmuscan.scan(root).cpuid or "").split("-")[2])
    build = ["cc", "-O2", "-o", program, str(HERE / "names_per_second.c"), "-lpfm"]
    if pmu and shutil.which("cc") and subprocess.run(build, capture_output=True).returncode == 0:
        forced = os.environ | {"LIBPFM_FORCE_PMU": pmu}
        if subprocess.run([program], input=names, env=forced, text=True, capture_output=True).returncode == 0:
            sides["libpfm4"] = rate([program], forced)
    rounds = setting.in_turns(*sides.values())
    for position, side in list(enumerate(sides))[1:] or [(0, "itself")]:
        ours, theirs = (statistics.median(rates[at] for rates in rounds) for at in (0, position))
        ratio = statistics.median(rates[0] / rates[position] for rates in rounds)
        yield f"core names a second / {side}", f"{ratio:5.2f}  ({ours:,.0f} against {theirs:,.0f})"


def matrix(setting: Setting, roots: Sequence[str]) -> Iterator[Row]:
    machines = {f"m{number}": roots[number % len(roots)] for number in range(CHECKED_MACHINES)}
    events = {}
    for name, root in machines.items():
        known = table_names(setting.scan(root), core=True)
        events[name] = known[:: len(known) // CHECKED_EVENTS][:CHECKED_EVENTS]
    path = setting.scratch / "check.yaml"
    checks = [{"machines": name, "events": names} for name, names in events.items()]
    path.write_text(json.dumps({"machines": machines, "checks": checks}))
    runs = [
        setting.theirs(root, "record", "--dry-run", "-e", ",".join(events[name])) for name, root in machines.items()
    ]
    title = f"check of {CHECKED_EVENTS} events on {CHECKED_MACHINES} machines / {CHECKED_MACHINES} dry runs"
    yield title, setting.ratio(setting.ours("check", path), lambda: sum(run() for run in runs))


def growth(setting: Setting, root: str) -> Iterator[Row]:
    """Copies of each uncore PMU under new instance numbers, and of each table entry under new names."""
    machine = setting.scan(root)
    rows = json.loads(
        subprocess.check_output([PMUSCAN, "list", "--json", "--root", root, "--catalog", setting.catalog])
    )
    rows = [row for row in rows if "Topic" in row]
    sizes = {}
    for factor in (1, GROWTH):
        tree, table = setting.scratch / f"tree{factor}", setting.scratch / f"table{factor}.json"
        machine.write_tree(tree, overwrite=True)
        devices = tree / "sys/bus/event_source/devices"
        numbered = [name for name in machine.pmus if name.startswith("uncore_") and name.rpartition("_")[2].isdigit()]
        for number in range(len(machine.pmus) * (factor - 1)):
            source = numbered[number % len(numbered)]
            copy = devices / f"{source.rpartition('_')[0]}_{1000 + number}"
            shutil.copytree(devices / source, copy, ignore=shutil.ignore_patterns("subsystem"))
            (copy / "type").write_text(str(1000 + number))
        copies = [row | {"EventName": row["EventName"] + "_x" * number} for number in range(factor) for row in rows]
        table.write_text(json.dumps(copies))
        sizes[factor] = "--root", tree, "--no-builtin", "--catalog", table
    for args in (("list", "--json"), ("encode", table_names(machine, core=False)[0])):
        small, large = ([*args, *sizes[factor]] for factor in (1, GROWTH))
        jobs = [lambda words=words: seconds([PMUSCAN, *map(str, words)]) for words in (large, small)]
        title = f"{args[0]}, {GROWTH} times the PMUs ({len(machine.pmus) * GROWTH:,}) and entries"
        yield f"{title}: time", setting.ratio(*jobs)
        more, less = peak_megabytes(*large), peak_megabytes(*small)
        yield f"{title}: memory", f"{more / less:5.2f}  ({more:.0f} MB against {less:.0f} MB)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", metavar="ROOT", help="x86 folder trees; the last is also grown tenfold")
    parser.add_argument("--perf", required=True, metavar="COMMAND")
    parser.add_argument("--catalog", required=True, help="the tables that this perf was built with")
    parser.add_argument("--perf-python", default="", metavar="COMMAND", help="a Python that can `import perf`")
    parser.add_argument("--check-roots", nargs="+", metavar="ROOT", help="for the check row (default: the roots)")
    parser.add_argument("--runs", type=int, default=21)
    args = parser.parse_args()
    roots = [os.path.abspath(root) for root in args.roots]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(XDG_CACHE_HOME=f"{scratch}/cache", XDG_DATA_HOME=f"{scratch}/data")
        setting = Setting(shlex.split(args.perf), shlex.split(args.perf_python), args.catalog, args.runs, Path(scratch))
        parts = [(Path(root).name, rows(setting, root)) for root in roots for rows in (commands, in_process)]
        parts.append(("", matrix(setting, [os.path.abspath(root) for root in args.check_roots or roots])))
        parts.append((Path(roots[-1]).name, growth(setting, roots[-1])))
        for machine, rows in parts:
            for title, result in rows:
                print(f"{machine:<18} {title:<56} {result}", flush=True)


if __name__ == "__main__":
    main()
