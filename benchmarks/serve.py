"""Holds connections to a `pmuscan serve` of its own on loopback, each asking for one encode after another.

    python benchmarks/serve.py [--root ROOT] [--seconds 30] [--connections 64]

It needs wrk. The specs are the machine's core events, each with several modifiers, in turn. The exit status is 1 if
a request failed, the rate is below 1,000 a second, or the service's memory grew.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import psutil

import pmuscan

LEAST_RATE = 1000
MOST_GROWTH_MIB = 2
WARM_UP_SECONDS = 3
MODIFIERS = ("", ":u", ":k", ":upp")

# A refused spec has status 200 too, so each body is checked for an attr.
WRK_SCRIPT = """
local requests, position, threads = {}, 0, {}
wrong = 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  for path in io.lines(args[1]) do table.insert(requests, wrk.format("GET", path)) end
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function response(status, headers, body)
  if status ~= 200 or not body:find('"attr": "', 1, true) then wrong = wrong + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout + threads[1]:get("wrong")
  print(string.format('{"requests": %d, "seconds": %f, "errors": %d, "p50": %f, "p99": %f}', summary.requests,
    summary.duration / 1e6, failed, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
"""


def core_specs(root):
    machine = pmuscan.scan(root)
    cores = {pmu.name for pmu in machine.core_pmus}
    names = dict.fromkeys(info.name for info in machine.events() if cores.issuperset(info.pmus))
    specs = []
    for name in names:
        try:
            machine.encode(name)
        except pmuscan.SpecError:  # it needs a parameter, or a field that this PMU lacks
            continue
        specs += [name + modifier for modifier in MODIFIERS]
    return specs


def load(url, folder, connections, seconds, service):
    """wrk's figures, and the service's resident MiB each second."""
    command = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "-s",
        folder / "load.lua",
        url,
        "--",
        folder / "paths",
    ]
    memory = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        while wrk.poll() is None:
            memory.append(service.memory_info().rss / 2**20)
            time.sleep(1)
        output = wrk.stdout.read()
    if wrk.returncode:
        sys.exit(f"wrk failed: {output}")
    return json.loads(output.splitlines()[-1]), memory


def measure(args, specs, folder):
    (folder / "load.lua").write_text(WRK_SCRIPT)
    (folder / "paths").write_text("".join(f"/v1/machines/local/encode?spec={quote(spec)}\n" for spec in specs))
    command = [sys.executable, "-m", "pmuscan", "serve", "--json", "--port", "0", "--root", args.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline() or sys.exit("the service did not start"))["url"]
            load(url, folder, args.connections, WARM_UP_SECONDS, psutil.Process(server.pid))
            return load(url, folder, args.connections, args.seconds, psutil.Process(server.pid))
        finally:
            server.terminate()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--root", default="testdata/sysfs/lunarlake")
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--connections", type=int, default=64)
    args = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk on PATH")
    specs = core_specs(args.root) or sys.exit(f"{args.root} has no core events")
    with tempfile.TemporaryDirectory() as folder:
        figures, memory = measure(args, specs, Path(folder))
    rate = figures["requests"] / figures["seconds"]
    print(f"{args.connections} connections for {figures['seconds']:.0f} s over {len(specs)} specs of {args.root}")
    print(f"{figures['requests']} encodes, {rate:.0f} a second, {figures['errors']} errors")
    print(f"latency: median {figures['p50']:.0f} ms, 99th percentile {figures['p99']:.0f} ms")
    print(f"resident memory: {memory[0]:.1f} MiB at the start, {max(memory):.1f} at most, {memory[-1]:.1f} at the end")
    return int(figures["errors"] > 0 or rate < LEAST_RATE or max(memory) - memory[0] > MOST_GROWTH_MIB)


if __name__ == "__main__":
    sys.exit(main())
