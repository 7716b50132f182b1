"""pmuscan meta: write and read PMU facts in perf.data."""

import argparse
import io
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import cast

from pmuscan import perfdata
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded_in_full, natural_key
from pmuscan.abi.terms import parse_number
from pmuscan.cli.options import Parser, add_json_option, add_machine_options, open_machine, protect_inputs
from pmuscan.errors import PmuscanError
from pmuscan.hardware.arm import cpu_name
from pmuscan.perfdata import DataSource, Header, SpeInfo
from pmuscan.perfdata.branches import EventTotals, sample_document, sum_branches
from pmuscan.perfdata.data_source import recorded_midr
from pmuscan.perfdata.inputs import Input
from pmuscan.terminal import BOLD, emit, emit_json, emit_table, emit_wrapped, note, reader_left, warn
from pmuscan.wording import and_more, counted

_RECORDING = "a perf.data, a --threads directory, or - for stdin"
_MARGIN = 11
_ABSENT = "not recorded"
_MODES = {"file": "file mode", "pipe": "pipe mode", "directory": "directory"}
_LONGEST_NAME = 24


def configure(parser: Parser) -> None:
    parser.examples("pmuscan meta write -o pmu.data", "pmuscan meta show perf.data")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, handler: Callable[[argparse.Namespace], int], summary: str, *examples: str) -> Parser:
        child = commands.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        child.set_defaults(handler=handler)
        child.examples(*(f"pmuscan meta {name} {example}" for example in examples))
        return child

    write = command("write", _write, "a machine's PMU facts as a small perf.data", "-o pmu.data")
    _add_output_options(write, "the file to write, or - for stdout")
    add_machine_options(write)

    inject = command("inject", _inject, "copy a recording, adding the facts it lacks", "perf.data -o full.data")
    inject.add_argument("file", metavar="IN", help="a file-mode recording; it is not changed")
    _add_output_options(inject, "the copy to write")
    inject.add_argument("--force-cpuid", action="store_true", help="accept a recording from another CPU")
    add_machine_options(inject)

    show = command("show", _show, "the PMU facts in a recording", "perf.data", "- --json < perf.data")
    show.add_argument("file", metavar="FILE", help=_RECORDING)
    _add_scan_option(show)
    add_json_option(show)

    branches = command("branches", _branches, "a recording's branches and their counters", "perf.data --top 20")
    branches.add_argument("file", metavar="FILE", help=_RECORDING)
    branches.add_argument("--top", metavar="N", type=_number, help="only each event's N most taken branches")
    add_json_option(branches)

    source = command(
        "data-source",
        _data_source,
        "the memory level behind an Arm SPE data source",
        "--midr 0x413fd0c1 --op load 0 8 0xe",
        "--recording perf.data --cpu 6 8",
    )
    source.add_argument("values", metavar="VALUE", nargs="+", type=_number, help="a data source packet's value")
    cpu = source.add_mutually_exclusive_group(required=True)
    cpu.add_argument("--midr", metavar="M", type=_number, help="the CPU's MIDR, such as 0x413fd0c1")
    cpu.add_argument("--recording", metavar="FILE", help="take the MIDR from this recording")
    source.add_argument("--cpu", metavar="N", type=_number, help="the recording's CPU; needed if they differ")
    source.add_argument("--op", choices=("load", "store"), default="load", help="the operation (default: load)")
    _add_scan_option(source)
    add_json_option(source)


def run(args: argparse.Namespace) -> int:
    return cast(int, args.handler(args))


def _add_output_options(parser: Parser, what: str) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", required=True, help=what)
    parser.add_argument("--force", action="store_true", help="replace an existing output")


def _add_scan_option(parser: Parser) -> None:
    parser.add_argument("--full-scan", action="store_true", help="seek the SPE record past the first sample")


def _number(text: str) -> int:
    try:
        return parse_number(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _input(name: str) -> Input:
    if name != "-":
        return name
    if sys.stdin.isatty():
        raise PmuscanError("standard input holds no recording; pipe one in, or name a file")
    return sys.stdin.buffer


def _write(args: argparse.Namespace) -> int:
    if args.output == "-" and (args.json or sys.stdout.isatty()):
        raise PmuscanError("-o - writes binary data, so it needs a redirected stdout and no --json")
    machine = open_machine(args)
    data = perfdata.machine_bytes(machine)
    if args.output == "-":
        sys.stdout.buffer.write(data)
        return 0
    protect_inputs(args, args.output)
    perfdata.write_machine(machine, args.output, overwrite=args.force)
    names = [feature.name for feature in perfdata.feature_bytes(machine)]
    has_spe = perfdata.read_header(io.BytesIO(data)).arm_spe is not None
    if args.json:
        emit_json({"output": args.output, "bytes": len(data), "features": names, "arm_spe": has_spe})
    else:
        parts = ", ".join(names + ["the Arm SPE record"] * has_spe) or "no facts"
        emit_wrapped(f"Wrote {args.output} ({len(data)} bytes): {parts}")
    return 0


def _inject(args: argparse.Namespace) -> int:
    if "-" in (args.file, args.output):
        raise PmuscanError("inject copies a file-mode recording from one file to another, so it cannot use a pipe")
    machine = open_machine(args)
    protect_inputs(args, args.output)
    added = perfdata.inject(machine, args.file, args.output, overwrite=args.force, force_cpuid=args.force_cpuid)
    names = [feature.name for feature in added]
    if args.json:
        emit_json({"output": args.output, "added": names})
    else:
        emit_wrapped(f"Wrote {args.output}: " + (f"added {', '.join(names)}" if names else "nothing was missing"))
    return 0


def _read_header(name: str, full_scan: bool) -> perfdata.Header:
    header = perfdata.read_header(_input(name), full_scan=full_scan)
    for message in header.warnings:
        warn(message)
    return header


def _show(args: argparse.Namespace) -> int:
    header = _read_header(args.file, args.full_scan)
    if args.json:
        emit_json(perfdata.header_document(header))
    else:
        _show_header(header)
    return 0


def _branches(args: argparse.Namespace) -> int:
    if args.json and args.top is not None:
        raise PmuscanError("--top ranks the sums of the text form; --json gives every sample")
    found = damaged = False

    def report(message: str) -> None:
        nonlocal damaged
        damaged = True
        warn(message)

    samples = perfdata.branch_samples(_input(args.file), warn=report)
    if args.json:
        for sample in samples:
            emit_json(sample_document(sample))
            found = True
            if reader_left(sys.stdout):
                break
    else:
        tables = sum_branches(samples)
        _show_branches(tables, args.top)
        found = bool(tables)
    if not found and damaged:
        note("what could be read has no sample with a branch stack")
    elif not found:
        note("no sample has a branch stack; `perf record -b` records them")
    return 0 if found else 1


def _data_source(args: argparse.Namespace) -> int:
    if args.recording is None:
        if args.cpu is not None:
            raise PmuscanError("--cpu chooses a CPU of a --recording; --midr needs none")
        midr = args.midr
        decoded = [perfdata.decode_data_source(midr, value, args.op) for value in args.values]
    else:
        header = _read_header(args.recording, args.full_scan)
        midr = recorded_midr(header, args.cpu)
        decoded = [perfdata.recorded_data_source(header, args.cpu, value, args.op) for value in args.values]
    if args.json:
        emit_json([row._asdict() | {"data_src": hex(row.data_src)} for row in decoded])
    else:
        _show_data_sources(decoded, midr if isinstance(midr, int) else None, args.op)
    return 0


def _show_header(header: Header) -> None:
    cpus = f"{header.nr_cpus_online} online, {header.nr_cpus_available} available"
    for label, text in (
        ("recording", f"{_MODES[header.mode]}, {header.byte_order}-endian"),
        ("events", ", ".join(header.events) or "none"),
        ("arch", header.arch),
        ("CPU id", header.cpuid),
        ("CPUs", None if header.nr_cpus_online is None else cpus),
    ):
        emit_wrapped(_ABSENT if text is None else text, _MARGIN, (BOLD, label))
    if header.hybrid_topology:
        _heading("Core PMUs and their CPUs")
        _pairs((name, cpus or "none online") for name, cpus in header.hybrid_topology.items())
    types, caps = header.pmu_mappings, header.pmu_caps
    _heading("PMU types", "" if types else _ABSENT if types is None else "none")
    if types:
        emit_wrapped(" ".join(f"{name}={types[name]}" for name in sorted(types, key=natural_key)), 2)
    _heading("PMU caps", "" if caps else _ABSENT if caps is None else "none")
    _show_caps(caps or {}, types)
    if header.arm_spe:
        _show_spe(header.arm_spe, {number: name for name, number in (types or {}).items()})


def _heading(title: str, remark: str = "") -> None:
    emit()
    emit((BOLD, title), remark and f": {remark}")


def _pairs(rows: Iterable[tuple[str, str]]) -> None:
    """Names and their text. An overlong name gets its own line, so that it does not push every row aside."""
    listed = list(rows)
    margin = 4 + max((len(name) for name, _ in listed if len(name) <= _LONGEST_NAME), default=2)
    for name, text in listed:
        if len(name) + 4 > margin:
            emit_wrapped(name, 2)
            name = ""
        emit_wrapped(text, margin, "  " + name)


def _show_caps(caps: Mapping[str, Mapping[str, str]], types: Mapping[str, int] | None) -> None:
    alike: dict[str, list[str]] = {}
    for pmu in sorted(caps, key=natural_key):
        text = " ".join(f"{name}={value}" for name, value in sorted(caps[pmu].items()))
        alike.setdefault(text or "none", []).append(pmu)
    _pairs((folded_in_full(pmus), text) for text, pmus in alike.items())
    if "cpu" in caps and types and "cpu" not in types:
        emit_wrapped("No PMU was named cpu: perf files a copy of one core PMU's caps under that name.", 2)


def _show_spe(spe: SpeInfo, pmu_names: Mapping[int, str]) -> None:
    def pmu(number: int | None) -> str:
        return "none" if number is None else pmu_names.get(number, f"type {number}")

    _heading("Arm SPE", f"version {spe.version}, {pmu(spe.pmu_type)}")
    if not spe.cpus:
        emit_wrapped("This record has no table of CPUs; the CPU id above is the only MIDR.", 2)
        return
    alike: dict[tuple[str, ...], list[int]] = {}
    for cpu in spe.cpus:
        event_filter = "-" if cpu.event_filter is None else hex(cpu.event_filter)
        row = cpu_name(cpu.midr) or "unknown", hex(cpu.midr), pmu(cpu.pmu_type), str(cpu.min_interval), event_filter
        alike.setdefault(row, []).append(cpu.cpu)
    # A row for each stretch of like CPUs keeps the first column narrow.
    rows = [(span, *row) for row, cpus in alike.items() for span in format_cpus(cpus).split(",")]
    rows.sort(key=lambda row: natural_key(row[0]))
    emit_table(("CPUs", "name", "MIDR", "PMU", "interval", "event filter"), rows)
    bound = {cpu.pmu_type for cpu in spe.cpus}
    unbound = [name for number, name in pmu_names.items() if name.startswith("arm_spe") and number not in bound]
    if unbound and None in bound:
        emit_wrapped(
            f"No CPU is bound to {folded_in_full(unbound)}. perf records one SPE PMU, so 'none' may be a CPU of it."
        )


def _show_branches(tables: Sequence[EventTotals], top: int | None) -> None:
    any_saturated = False
    for place, table in enumerate(tables):
        if place:
            emit()
        counts = f"{counted(table.samples, 'sample')}, {counted(len(table.rows), 'branch')}"
        emit_wrapped(f"{table.event}: {counts}", style=BOLD)
        labels = [f"#{field}" for field in range(len(table.counters))]
        for label, name in zip(labels, table.counters, strict=True):
            emit_wrapped(name, 6, f"  {label}")
        if table.rows:
            any_saturated |= _show_totals(table, labels, top)
        if table.left_out:
            warn(f"{table.event}: {table.left_out} entries are past the limit of branches to sum; --json gives all")
    if any_saturated:
        emit()
        emit("+ marks a lower bound: the counter was saturated at least once.")


def _show_totals(table: EventTotals, labels: list[str], top: int | None) -> bool:
    """Rows are made twice, to measure and to print, since there may be a million."""
    titles = ["from", "to", "taken", *(label + " " for label in labels)]
    widths = [len(title) for title in titles]
    saturated = False
    for total in table.most_taken(top):
        widths = [max(width, len(cell)) for width, cell in zip(widths, _cells(*total), strict=True)]
        saturated |= any(full for _, full in total[-1])

    def line(cells: list[str]) -> str:
        return "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)).rstrip()

    emit((BOLD, line(titles)))
    for total in table.most_taken(top):
        emit(line(_cells(*total)))
    if top is not None and len(table.rows) > top:
        emit(and_more(len(table.rows) - top).lstrip())
    return saturated


def _cells(source: int, target: int, taken: int, sums: list[tuple[int, bool]]) -> list[str]:
    return [hex(source), hex(target), str(taken), *(f"{value}{'+' if full else ' '}" for value, full in sums)]


def _show_data_sources(decoded: Sequence[DataSource], midr: int | None, op: str) -> None:
    if midr is not None:
        emit(f"A {op} on {cpu_name(midr) or 'an unknown CPU'} (MIDR {midr:#x})")
    rows = [
        (hex(row.source), hex(row.data_src), row.text + (f": {row.reason}" if row.reason else "")) for row in decoded
    ]
    emit_table(("source", "data_src", "level"), rows)
