"""Measures the memory of a `pmuscan serve` of its own that serves many snapshots.

    python benchmarks/serve_memory.py [--root ROOT] [--machines 20 200] [--checkout DIR]

Each snapshot is of ROOT, with a type number of its own so that no two are alike. Every machine is asked for its
events and for an encoding before the peak is read.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import pmuscan

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def write_fleet(root: str, count: int, folder: Path) -> None:
    tree = folder / "tree"
    pmuscan.scan(root).write_tree(tree)
    extra = tree / "sys/bus/event_source/devices/extra"
    extra.mkdir()
    for number in range(count):
        (extra / "type").write_text(str(10_000 + number))
        pmuscan.scan(tree).write_snapshot(folder / f"m{number}.snapshot")


def peak_megabytes(pid: int) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def measure(folder: str, checkout: str | None) -> tuple[float, float, float]:
    command = [sys.executable, "-m", "pmuscan", "serve", "--json", "--port", "0", "--no-local", "--snapshots", folder]
    start = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=checkout) as server:
        try:
            service = json.loads(server.stdout.readline() or sys.exit("the service did not start"))
            seconds, at_start = time.monotonic() - start, peak_megabytes(server.pid)
            for name in service["machines"]:
                for question in ("events?limit=1", "encode?spec=cycles"):
                    with OPENER.open(f"{service['url']}v1/machines/{name}/{question}") as reply:
                        reply.read()
            return seconds, at_start, peak_megabytes(server.pid)
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--root", default="testdata/sysfs/sapphirerapids")
    parser.add_argument("--machines", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--checkout", help="run the service of this checkout, to compare two versions")
    args = parser.parse_args()
    for count in args.machines:
        with tempfile.TemporaryDirectory() as folder:
            write_fleet(args.root, count, Path(folder))
            seconds, at_start, peak = measure(folder, args.checkout)
        print(f"{count} machines: ready in {seconds:.1f} s with {at_start:.0f} MB; {peak:.0f} MB after use")


if __name__ == "__main__":
    main()
