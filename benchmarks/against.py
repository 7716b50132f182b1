"""Times one job in turns with another release of pmuscan, or with perf, and prints our time over theirs.

  names   core names in process, each asked once     OTHER is the Python of the other release
  encode  the whole command, for one core name       the same
  list    `list --json` over `perf list -j`          OTHER is the perf command

Run it with the Python of the pmuscan that is to be measured.
"""

from __future__ import annotations

import argparse
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from compare import HERE, PMUSCAN, Job, perf_environment, seconds, table_names

import pmuscan


def processor_seconds(command: Sequence[str], environment: dict[str, str] | None = None) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds(command, environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def jobs(args: argparse.Namespace, root: str) -> list[Job]:
    """Ours, then theirs. Each gives its seconds."""
    run = processor_seconds if args.busy else seconds
    names = table_names(pmuscan.scan(root, catalogs=args.catalog, user_catalogs=False), core=True)
    machine = ["--root", root, "--catalog", args.catalog]

    def per_name(python: str) -> Job:
        command = [python, str(HERE / "names_per_second.py"), root, args.catalog]
        return lambda: 1 / float(subprocess.check_output(command, input="\n".join(names), text=True))

    def timed(*command: str, environment: dict[str, str] | None = None) -> Job:
        return lambda: run(command, environment)

    if args.job == "names":
        return [per_name(sys.executable), per_name(args.other)]
    if args.job == "encode":
        programs = PMUSCAN, str(Path(args.other).with_name("pmuscan"))
        return [timed(program, "encode", names[0], *machine) for program in programs]
    perf = timed(*shlex.split(args.other), "list", "-j", environment=perf_environment(root))
    return [timed(PMUSCAN, "list", "--json", *machine), perf]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("names", "encode", "list"))
    parser.add_argument("other", metavar="OTHER")
    parser.add_argument("roots", nargs="+", metavar="ROOT", help="x86 folder trees")
    parser.add_argument("--catalog", required=True, help="Linux's tables, of the release that perf was built with")
    parser.add_argument("--runs", type=int, default=31)
    parser.add_argument("--busy", action="store_true", help="the machine has other work: compare processor time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # A checkout gets the bytecode that an installed wheel has.
        os.environ.update(XDG_CACHE_HOME=scratch, XDG_DATA_HOME=scratch, PYTHONPYCACHEPREFIX=f"{scratch}/bytecode")
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONUNBUFFERED="")
        for root in map(os.path.abspath, args.roots):
            ours, theirs = jobs(args, root)
            rounds = [(ours(), theirs()) for _ in range(args.runs + 1)][1:]  # the first warms the caches
            ratio = statistics.median(a / b for a, b in rounds)
            a, b = (statistics.median(times) * 1000 for times in zip(*rounds, strict=True))
            print(f"{Path(root).name:<32} {args.job:<7} {ratio:5.2f}  ({a:.3g} ms against {b:.3g} ms)", flush=True)


if __name__ == "__main__":
    main()
