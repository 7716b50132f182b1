"""pmuscan plan"""

import argparse
import shlex

from pmuscan import Machine
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import folded
from pmuscan.cli.options import Parser, add_machine_options, add_selection_options, open_machine
from pmuscan.errors import PmuscanError
from pmuscan.plan.plans import CounterSet, Plan, PlannedGroup, sibling_groups
from pmuscan.plan.record import only_samples, plan_recording
from pmuscan.terminal import BOLD, CYAN, DIM, RED, emit, emit_json, emit_wrapped, warn
from pmuscan.views import record_document
from pmuscan.views.metrics import plan_document
from pmuscan.wording import counted

_NO_COUNTER = "-"


def configure(parser: Parser) -> None:
    add_selection_options(parser)
    add = parser.add_argument
    add(
        "--counters", metavar="[PMU=]N", action="append", default=[], type=_counters,
        help="the number of general counters, of the core PMUs or of this one",
    )  # fmt: skip
    add(
        "--record", metavar="GOAL",
        help="print a `perf record` line instead: for cycles, loads, branches, a metric or a spec",
    )  # fmt: skip
    add("--watchdog", action=argparse.BooleanOptionalAction, help="whether the NMI watchdog holds a counter")
    add("-v", "--long", action="store_true", help="the metrics that read each group too")
    add_machine_options(parser)
    parser.examples(
        "pmuscan plan -M std",
        "pmuscan plan --topdown 3 --root cpu:sapphirerapids",
        "pmuscan plan -e '{cycles,instructions},branch-misses' --counters 4",
        "pmuscan plan --record loads",
        "pmuscan plan --record branches -e branch-misses",
    )


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    if args.record is not None:
        return _record(machine, args)
    cores = [pmu.name for pmu in machine.core_pmus]
    counters = {name: number for pmu, number in args.counters for name in ([pmu] if pmu else cores)}
    plan = machine.plan(
        *args.events, metrics=args.metrics, topdown=args.topdown, counters=counters, watchdog=args.watchdog
    )
    for message in plan.warnings:
        warn(message)
    sampling = [spec for spec in args.events if any(map(only_samples, machine.encoder.encode_with_tools(spec)[0]))]
    commands = [shlex.join(["pmuscan", "plan", "--record", spec]) for spec in sampling]
    if args.json:
        for spec, command in zip(sampling, commands, strict=True):
            warn(f"{spec} is for sampling, which `perf stat` does not do; see `{command}`")
        emit_json(plan_document(plan))
    else:
        _print_plan(plan, args.long)
        if sampling:
            emit_wrapped(
                f"`perf stat` cannot count {', '.join(sampling)}, which is for sampling. For a `perf record` line:"
            )
        for command in commands or ([plan.perf_command] if plan.perf_args else []):
            emit(command)  # on one line, so that it can be pasted
    return 0 if all(group.share for group in plan.groups) else 1


def _record(machine: Machine, args: argparse.Namespace) -> int:
    if args.metrics or args.topdown or args.counters or args.watchdog is not None:
        raise PmuscanError("--record goes with none of -M, --topdown, --counters and --watchdog; a metric is its GOAL")
    recording = plan_recording(machine.metric_index, args.record, args.events)
    for message in recording.warnings:
        warn(message)
    if args.json:
        emit_json(record_document(recording))
        return 0
    emit_wrapped(f"{recording.summary} Put a command, `-p PID` or `-a` after this line:")
    emit("  ", (BOLD, recording.perf_command))
    emit("Then read the recording:")
    emit("  ", (BOLD, recording.read_command))
    return 0


def _counters(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not number.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number or PMU=NUMBER, not '{text}'")
    return name.strip(), int(number.strip()[:9])


def _print_plan(plan: Plan, long: bool) -> None:
    counters = {found.pmu: found for found in plan.counters}
    sections: dict[str, list[PlannedGroup]] = {}
    unlimited = []
    for copies in sibling_groups(plan.groups):
        group = copies[0]
        if group.pmu and (counters[group.pmu].general or len(group.events) > 1):
            sections.setdefault(folded(copy.pmu.name for copy in copies if copy.pmu), []).append(group)
        else:
            unlimited += [event.name for event in group.events]
    for title, groups in sections.items():
        assert groups[0].pmu
        own = counters[groups[0].pmu]
        emit((BOLD, title))
        emit_wrapped(_summary(own), 2)
        always_held = {counter for group in groups if group.share == 1 for counter in group.counters}
        for number, group in enumerate(groups, 1):
            _print_group(number, group, own, always_held, long)
        emit()
    if unlimited:
        emit_wrapped(", ".join(dict.fromkeys(unlimited)), 2, (BOLD, "Counted all the time: "))
        emit()
    if plan.runs > 1:
        emit_wrapped(f"The groups take turns. To count each all the time, a command must run {plan.runs} times.")
    if any(found.assumed for found in plan.counters):
        emit_wrapped("Where a number of counters is assumed, --counters [PMU=]N gives the true one.")


def _summary(counters: CounterSet) -> str:
    if not counters.general:
        return counters.source
    own = len(counters.names) - counters.general
    number = counted(counters.general, "general counter")
    text = f"{number}, assumed ({counters.source})" if counters.assumed else f"{number} ({counters.source})"
    if own:
        text += f", and {own} fixed"
    return f"{text}; the NMI watchdog takes one" if counters.watchdog else text


def _print_group(
    number: int, group: PlannedGroup, counters: CounterSet, always_held: set[str | None], long: bool
) -> None:
    share = f"counted {100 * group.share:.3g}% of the time" if group.share else (RED, "never counted")
    emit()
    emit("  ", (CYAN, f"group {number}"), ", as written" if group.asked else "", ": ", share)
    assigned = list(zip(group.counters, group.events, strict=True))
    holders = {counters.watchdog: "(NMI watchdog)"} | {counter: event.name for counter, event in assigned}
    rows = [(name, holders[name]) for name in counters.names if name in holders] if any(group.counters) else []
    if rest := [event.name for counter, event in assigned if counter is None]:
        rows.append((_NO_COUNTER, ", ".join(rest)))
    taken = {*holders, *always_held}
    if group.share and (free := [number for number in range(counters.general) if str(number) not in taken]):
        rows.append((format_cpus(free), "(free)"))
    width = max(len(name) for name in (*counters.names, *dict(rows)))
    for name, text in rows:
        emit_wrapped(text, width + 7, f"    {name:>{width}} | ", DIM if text.startswith("(") else "")
    if long and group.metrics:
        emit_wrapped("for " + ", ".join(group.metrics), 4, style=DIM)
