"""pmuscan cpus"""

from __future__ import annotations

import argparse

from pmuscan.abi.pmunames import is_glob
from pmuscan.cli.options import Parser, add_json_option
from pmuscan.errors import did_you_mean, near_names
from pmuscan.machine import cpus
from pmuscan.resolve.cpunames import Cpu
from pmuscan.terminal import emit_json, emit_table, note
from pmuscan.views.finding import cpus_document


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("pattern", nargs="?", default="*", metavar="GLOB", help="a glob for names, or a part of one")
    add("--catalog", metavar="PATH", action="append", default=[], help="event tables whose CPUs count too")
    add("--no-builtin", action="store_true", help="use no built-in or added tables")
    add_json_option(parser)
    parser.examples("pmuscan cpus 'amdzen*'", "pmuscan list --root cpu:neoverse-v2")


def run(args: argparse.Namespace) -> int:
    def matching(pattern: str) -> list[Cpu]:
        return cpus(pattern, catalogs=args.catalog, builtin=not args.no_builtin)

    found = matching(args.pattern)
    if not found and not is_glob(args.pattern):
        found = matching(f"*{args.pattern}*")
    if args.json:
        emit_json(cpus_document(found))
    elif found:
        emit_table(("NAME", "ARCH", "CPU ID"), [(cpu.name, cpu.arch, cpu.cpuid) for cpu in found])
    if not found:
        near = near_names(args.pattern, (cpu.name for cpu in matching("*")))
        note(f"no CPU matches '{args.pattern}'{did_you_mean(near)}")
    return 0 if found else 1
