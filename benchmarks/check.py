"""Measures `pmuscan check` on fleets of snapshots: its time, its peak memory and the size of its text.

    python benchmarks/check.py [--root ROOT] [--machines 20 200] [--checkout DIR]

Each machine is a copy of ROOT, and passes. With --checkout, that copy of pmuscan is measured, not the installed one.
The exit status is 1 if a run fails, needs 100 MB or more, or does not fit a screen of 120 columns and 24 lines.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_MB, COLUMNS, LINES = 100, 120, 24
CHECKS = """\
machines: [machines/*]
checks:
  - every_core: true
    events: [cycles, instructions, branch-misses, l2_rqsts.miss, mem_load_retired.l3_miss]
  - events: [unc_m_cas_count.rd, unc_cha_clockticks, task-clock]
    absent: [ex_ret_instr]
    encodings:
      l2_rqsts.miss: {config: 0x3f24}
"""


def measure(folder: Path, checkout: str | None) -> tuple[int, float, float, list[str]]:
    """The status, seconds, megabytes and lines of one run."""
    environment = os.environ | {"COLUMNS": str(COLUMNS)} | ({"PYTHONPATH": checkout} if checkout else {})
    command = [sys.executable, "-m", "pmuscan", "check", "checks.yaml"]
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        return child.returncode, seconds, usage.ru_maxrss * 1024 / 1e6, output.read().splitlines()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--root", default="preset:intel-server", help="a Sapphire Rapids server")
    parser.add_argument("--machines", type=int, nargs="+", default=[20, 200])
    parser.add_argument("--checkout", type=os.path.abspath)
    args = parser.parse_args()
    snapshot = subprocess.check_output([sys.executable, "-m", "pmuscan", "snapshot", "--root", args.root])
    is_good = True
    print("machines  status  seconds  peak MB  lines  columns")
    for count in args.machines:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "checks.yaml").write_text(CHECKS)
            (folder / "machines").mkdir()
            for number in range(count):
                (folder / f"machines/server-{number:03}.snapshot").write_bytes(snapshot)
            status, seconds, megabytes, lines = measure(folder, args.checkout)
        width = max(map(len, lines))
        print(f"{count:8}  {status:6}  {seconds:7.1f}  {megabytes:7.0f}  {len(lines):5}  {width:7}")
        is_good &= status == 0 and megabytes < MOST_MB and len(lines) <= LINES and width <= COLUMNS
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
