"""Times `evaluate` on a made-up log of `perf stat -a -A -I 1000 -x,`, in turns with another release of pmuscan.

For one megabyte and for a long log, it prints our processor time over theirs, and our peak memory.
Run it with the Python of the pmuscan that is to be measured.
"""

from __future__ import annotations

import argparse
import itertools
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compare import PMUSCAN

import pmuscan

DEFAULT_EVENTS = (
    "task-clock", "context-switches", "cpu-migrations", "page-faults", "cycles", "instructions", "branches",
    "branch-misses",
)  # fmt: skip
# For each job: the metrics whose events are in the log, and the options.
JOBS = {
    "std.ipc": ((), ["-M", "std.ipc"]),
    "all, as text": ((), []),
    "all, as JSON": ((), ["--json"]),
    "top-down": (("std_topdown",), ["--topdown"]),
}


def write_log(path: Path, events: Sequence[str], cpus: Sequence[int], megabytes: int) -> None:
    chance = random.Random(1)
    with path.open("w") as log:
        for second in itertools.takewhile(lambda _: log.tell() < megabytes * 1e6, itertools.count(1)):
            for event, cpu in itertools.product(events, cpus):
                count, runtime = chance.randrange(9 * 10**8, 10**9), 10**9 + chance.randrange(10**5)
                count = 4 * count if event == "slots" else count // 100 if "mis" in event else count
                value = f"{count / 1e6:.2f},msec" if event == "task-clock" else f"{count},"
                log.write(f"{second * 1.0001:.9f},CPU{cpu},{value},{event},{runtime},100.00,,\n")


def measure(command: Sequence[str]) -> tuple[float, float]:
    """Seconds of processor time, and megabytes at the peak."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", metavar="OTHER", help="the Python of the other release")
    parser.add_argument("root", metavar="ROOT", help="an x86 server")
    parser.add_argument("--catalog", action="append", default=[], help="tables, such as Linux's")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--long", type=int, default=10, metavar="MB", help="the size of the long log")
    args = parser.parse_args()
    programs = PMUSCAN, str(Path(args.other).with_name("pmuscan"))
    machine = pmuscan.scan(args.root, user_catalogs=False)
    shared = ["--root", args.root, *(word for path in args.catalog for word in ("--catalog", path))]
    with tempfile.TemporaryDirectory() as scratch:
        # A checkout gets the bytecode that an installed wheel has.
        os.environ.update(XDG_CACHE_HOME=scratch, XDG_DATA_HOME=scratch, PYTHONPYCACHEPREFIX=f"{scratch}/bytecode")
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONUNBUFFERED="")
        log = Path(scratch, "log.csv")
        for job, (metrics, options) in JOBS.items():
            needed = (event for name in metrics for metric in machine.metrics(name) for event in metric.events)
            events = list(dict.fromkeys(needed)) or DEFAULT_EVENTS
            commands = [[program, "evaluate", str(log), *options, *shared] for program in programs]
            for megabytes in 1, args.long:
                write_log(log, events, machine.online_cpus or (), megabytes)
                if megabytes == 1:
                    list(map(measure, commands))  # warms the caches
                rounds = [list(map(measure, commands)) for _ in range(args.runs)]
                ours, theirs = (statistics.median(seconds for seconds, _ in own) for own in zip(*rounds, strict=True))
                times = f"{ours:.2f} s against {theirs:.2f} s; {rounds[-1][0][1]:.0f} MB"
                print(f"{job:<13} {megabytes:3} MB  {ours / theirs:4.2f}  ({times})", flush=True)


if __name__ == "__main__":
    main()
