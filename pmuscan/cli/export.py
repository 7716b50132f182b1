"""pmuscan export"""

import argparse
import contextlib
import sys
import time

from pmuscan.cli.options import Parser, add_machine_options, add_selection_options, open_machine
from pmuscan.cli.serve import LOOPBACK, ip_address, port_number, require_extra
from pmuscan.cli.signals import Terminated
from pmuscan.cli.stat import add_place_options, cgroups_of, seconds_of
from pmuscan.count.request import Request
from pmuscan.fileio.files import blaming
from pmuscan.server.access import url_of
from pmuscan.terminal import emit, emit_json, warn

PORT = 8418


def configure(parser: Parser) -> None:
    add_selection_options(parser.add_argument_group("what to count (default: the std metrics, and a few events)"))
    where = parser.add_argument_group("where to count")
    add_place_options(where, where)
    where.add_argument("-a", "--all-cpus", action="store_true", help="every CPU, which is the default")
    add = parser.add_argument
    add("-I", "--interval", type=seconds_of, default=10, metavar="MS", help="of the metrics (default: 10000)")
    add("--port", metavar="N", type=port_number, default=PORT, help=f"default: {PORT}; 0 takes a free one")
    add("--host", metavar="ADDRESS", type=ip_address, default=LOOPBACK, help=f"to listen on (default: {LOOPBACK})")
    add = add_machine_options(parser).add_argument
    add("--assume-live", action="store_true", help="--root is this machine, as a host's /sys is")
    parser.examples(
        "pmuscan export --per-socket",
        "pmuscan export --host 0.0.0.0 --for-each-cgroup '^system.slice/[^/]*$' -M std.ipc -e cpu-clock",
    )


def run(args: argparse.Namespace) -> int:
    require_extra("export", "prometheus_client")
    from prometheus_client import CollectorRegistry, start_http_server

    from pmuscan.count.exporter import Exporter

    machine, registry = open_machine(args), CollectorRegistry()
    request = Request(
        args.events, args.metrics, args.topdown, cpus=",".join(args.cpu or ["all"]), per=args.per,
        assume_live=args.assume_live, cgroups=cgroups_of(args), by_pmu=args.no_merge,
    )  # fmt: skip
    registry.register(exporter := Exporter(machine.metric_index, request))
    with contextlib.suppress(Terminated), exporter.counter:
        with blaming(f"cannot listen on {args.host}, port {args.port}"):
            server, _ = start_http_server(args.port, str(args.host), registry)
        started, url = time.monotonic(), f"{url_of(server.socket)}metrics"
        for message in args.scanned.pop().warnings:  # now, as the command does not end
            warn(message)
        if args.json:
            emit_json({"url": url})
        else:
            emit(f"Exporting at {url}")
        sys.stdout.flush()
        while True:
            # An interval that is cut short by a slow one before it would give noisy metrics.
            late = (time.monotonic() - started) % args.interval
            time.sleep(args.interval - late + (args.interval if late > args.interval / 2 else 0))
            for message in exporter.end_interval():
                warn(message)
    return 0
