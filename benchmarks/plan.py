"""Times `pmuscan plan` for the top-down levels, and counts its groups.

python benchmarks/plan.py --catalog LINUX/tools/perf/pmu-events/arch [--root cpu:sapphirerapids]
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--catalog", required=True, help="tables that have the vendor's metrics")
    parser.add_argument("--root", default="cpu:sapphirerapids")
    parser.add_argument("--runs", type=int, default=9)
    args = parser.parse_args()
    for depth in (3, 6):
        levels = ",".join(f"TopdownL{level}" for level in range(1, depth + 1))
        command = [sys.executable, "-m", "pmuscan", "plan", "--json", "-M", levels]
        command += ["--root", args.root, "--catalog", args.catalog]
        first = subprocess.run(command, capture_output=True, check=True)  # fills the cache
        groups = json.loads(first.stdout)["groups"]
        seconds = []
        for _ in range(args.runs):
            start = time.perf_counter()
            subprocess.run(command, capture_output=True, check=True)
            seconds.append(time.perf_counter() - start)
        on_cores = sum(group["pmu"].startswith("cpu") for group in groups)
        print(f"levels 1 to {depth}: {on_cores} groups on the cores, median {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
