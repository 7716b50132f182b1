"""pmuscan snapshot, tree, presets and cpus: writing and listing the machines that --root takes."""

import argparse
import os
import sys

from pmuscan import presets
from pmuscan.abi.pmunames import is_glob
from pmuscan.cli.options import (
    Parser,
    add_catalog_options,
    add_json_option,
    add_machine_options,
    machine_group,
    open_machine,
    protect_inputs,
)
from pmuscan.machine import cpus
from pmuscan.resolve.cpumodel import Cpu
from pmuscan.roots.paths import TOP_FOLDERS
from pmuscan.terminal import emit, emit_json, emit_table, note
from pmuscan.wording import did_you_mean, near_names


def configure_snapshot(parser: Parser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", default="-", help="where to write it (default: stdout)")
    parser.add_argument("--force", action="store_true", help="replace FILE if it exists")
    add_machine_options(parser)
    parser.examples("pmuscan snapshot -o laptop.snapshot", "pmuscan list --root laptop.snapshot")


def run_snapshot(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    if args.output == "-":
        emit_json({"snapshot": machine.snapshot()}) if args.json else sys.stdout.write(machine.snapshot())
        return 0
    protect_inputs(args, args.output)
    machine.write_snapshot(args.output, overwrite=args.force)
    _report_written(args, len(machine.pmus))
    return 0


def _report_written(args: argparse.Namespace, pmus: int) -> None:
    emit_json({"output": args.output, "pmus": pmus}) if args.json else emit(f"wrote {args.output}: {pmus} PMUs")


def configure_tree(parser: Parser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="the folder to write")
    parser.add_argument("--force", action="store_true", help="replace the machine tree in DIR")
    add_machine_options(parser)
    parser.examples(
        "pmuscan tree --root preset:intel-hybrid -o fake",
        "SYSFS_PATH=fake/sys PERF_CPUID=GenuineIntel-6-BD-1 perf list",
    )


def run_tree(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    for top in TOP_FOLDERS:
        protect_inputs(args, os.path.join(args.output, top))
    machine.write_tree(args.output, overwrite=args.force)
    _report_written(args, len(machine.pmus))
    return 0


def configure_presets(parser: Parser) -> None:
    add_json_option(parser)
    parser.examples("pmuscan presets", "pmuscan pmus --root preset:arm-server")


def run_presets(args: argparse.Namespace) -> int:
    if args.json:
        emit_json([{"name": name, "description": description} for name, description in presets().items()])
    else:
        emit_table((), [(f"preset:{name}", description) for name, description in presets().items()])
    return 0


def configure_cpus(parser: Parser) -> None:
    parser.add_argument("pattern", nargs="?", default="*", metavar="GLOB", help="a glob for names, or a part of one")
    add_json_option(parser)
    add_catalog_options(machine_group(parser))
    parser.examples("pmuscan cpus 'amdzen*'", "pmuscan list --root cpu:neoverse-v2")


def run_cpus(args: argparse.Namespace) -> int:
    def matching(pattern: str) -> list[Cpu]:
        return cpus(pattern, catalogs=args.catalog, builtin=not args.no_builtin)

    found = matching(args.pattern)
    if not found and not is_glob(args.pattern):
        found = matching(f"*{args.pattern}*")
    if args.json:
        emit_json([{"name": cpu.name, "arch": cpu.arch, "cpuid": cpu.cpuid, "table": cpu.table} for cpu in found])
    elif found:
        emit_table(("NAME", "ARCH", "CPU ID"), [(cpu.name, cpu.arch, cpu.cpuid) for cpu in found])
    if not found:
        near = near_names(args.pattern, (cpu.name for cpu in matching("*")))
        note(f"no CPU matches '{args.pattern}'{did_you_mean(near)}")
    return 0 if found else 1
