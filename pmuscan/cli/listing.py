"""pmuscan list"""

import argparse
import re
import sys

from pmuscan import Machine, limits
from pmuscan.abi.cpulist import format_cpus
from pmuscan.abi.pmunames import natural_key
from pmuscan.abi.terms import format_scale
from pmuscan.cli.options import Parser, add_machine_options, open_machine, pmu_names, pmus_text
from pmuscan.fileio.jsontext import json_pieces
from pmuscan.resolve.listing import EventInfo
from pmuscan.resolve.support import UNSUPPORTED
from pmuscan.terminal import BOLD, CYAN, DIM, YELLOW, emit, emit_wrapped, note, terminal_width
from pmuscan.views.events import each_list_row
from pmuscan.wording import did_you_mean, near_names

CATALOG_HINT = "`pmuscan catalog fetch` (or `catalog add perf`) brings"


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="a glob for names, or a word in names and descriptions")
    add("--pmu", metavar="GLOB", help="only these PMUs")
    add("--deprecated", action="store_true", help="deprecated events too")
    add("--unsupported", action="store_true", help="generic events that this machine lacks too")
    add("--precise", action="store_true", help="only events that can be sampled precisely, by PEBS, IBS or SPE")
    add("-v", "--long", action="store_true", help="long descriptions and encodings")
    add_machine_options(parser)
    parser.examples("pmuscan list l2 miss", "pmuscan list 'unc_m_cas*' --pmu imc", "pmuscan list 'sched:*'")


def run(args: argparse.Namespace) -> int:
    machine = open_machine(args)
    infos = machine.events(*args.patterns, pmu=args.pmu, deprecated=args.deprecated, unsupported=args.unsupported)
    is_named = bool(infos)
    if args.precise:
        from pmuscan.plan.record import precise_events

        infos = list(precise_events(machine.encoder, infos))
    if args.json:
        sys.stdout.writelines(json_pieces(each_list_row(infos)))
    else:
        _print_events(infos, machine, args.long)
    if not infos:
        note("no such event can be sampled precisely here" if is_named else _nothing_found(machine, args))
    if not args.json:
        _print_hints(machine, infos)
    return 0 if infos else 1


def _print_events(infos: list[EventInfo], machine: Machine, long: bool) -> None:
    topics: dict[str, dict[str, list[EventInfo]]] = {}
    homes: dict[str, str] = {}
    for info in infos:
        topic = info.topic or ("tracepoint" if info.source == "tracefs" else "sysfs")
        # Core types file some names under different topics; the event still stands once.
        key = info.spec(",".join(pmu_names(machine, info.pmus))) if info.qualified else info.name.lower()
        topics.setdefault(homes.setdefault(key, topic), {}).setdefault(key, []).append(info)
    for position, (topic, events) in enumerate(topics.items()):
        if position:
            emit()
        emit((BOLD, f"{topic}:"))
        for variants in events.values():
            _print_event(variants, machine, long)


def _print_event(variants: list[EventInfo], machine: Machine, long: bool) -> None:
    first = variants[0]
    owners = sorted({pmu for info in variants for pmu in info.pmus}, key=natural_key)
    pmus = pmu_names(machine, tuple(owners))
    name = first.spec(pmus[0]) if first.qualified and len(pmus) == 1 else first.name
    facts = [] if "/" in name else [", ".join(pmus)]
    if any(pmu.endswith("*") for pmu in pmus):
        facts.append(f"{len(owners)} PMUs")
    if first.scale != 1 or first.unit:
        facts.append(f"{format_scale(first.scale)} {first.unit}".strip())
    if first.deprecated:
        facts.append("deprecated")
    if all(info.cpus for info in variants):
        facts.append(f"CPUs {format_cpus({cpu for info in variants for cpu in info.cpus or ()})}")
    lacking = [info for info in variants if info.support.status == UNSUPPORTED]
    if lacking:
        where = pmus_text(machine, [pmu for info in lacking for pmu in info.pmus])
        facts.append("unsupported" if len(lacking) == len(variants) else f"unsupported on {where}")
    print_tagged(name, facts)
    texts: dict[str, list[str]] = {}
    for info in variants:
        if text := (long and info.long_description) or info.description or info.long_description:
            texts.setdefault(text, []).extend(info.pmus)
    for text, described in texts.items():
        emit_wrapped(text if len(texts) == 1 else f"{pmus_text(machine, described)}: {text}", 6)
    for info in variants if long else ():
        emit_wrapped(" ".join(f"{pmu}/{info.terms}/" for pmu in pmu_names(machine, info.pmus)), 6, style=DIM)
    for reason in dict.fromkeys(info.support.reason for info in lacking) if long else ():
        emit_wrapped(reason, 6, style=YELLOW)


def print_tagged(name: str, facts: list[str]) -> None:
    """The name stays whole, so that it can be pasted."""
    tag = f"[{'; '.join(facts)}]" if facts else ""
    if max(len(name), 42) + len(tag) + 4 <= terminal_width():
        emit("  ", (CYAN, name), " " * (2 + max(42 - len(name), 0)), (DIM, tag))
    elif len(name) + len(tag) + 4 <= terminal_width():
        emit("  ", (CYAN, name), "  ", (DIM, tag))
    else:
        emit("  ", (CYAN, name))
        if tag:
            emit_wrapped(tag, 6, style=DIM)


def _nothing_found(machine: Machine, args: argparse.Namespace) -> str:
    from pmuscan.resolve.selectors import no_such_pmu

    if args.pmu and not machine.find_pmus(args.pmu):
        return no_such_pmu(machine.hardware, args.pmu)
    wanted = " ".join(args.patterns)
    if not wanted:
        return "no events"
    if not args.unsupported and machine.events(*args.patterns, pmu=args.pmu, unsupported=True):
        return f"this machine lacks the generic events that match '{wanted}'; --unsupported -v says why"
    words = " ".join(re.findall(r"\w+", wanted)[: limits.SEARCH_WORDS]) or "WORDS"
    near = did_you_mean(near_names(wanted, machine.index.names()))
    return f"no event matches '{wanted}'; `pmuscan search {words}` looks by meaning{near}"


def note_no_core_pmu(machine: Machine) -> None:
    note("this machine has no core PMU, so no hardware events; `pmuscan doctor` says why")
    if cpuid := machine.hardware.cpus.override:
        note(f"to see that CPU's events without its machine, use --root cpu:{cpuid}")
    else:
        note("to see another machine, add --root preset:intel-hybrid, or --root cpu:NAME (see `pmuscan cpus`)")


def _print_hints(machine: Machine, infos: list[EventInfo]) -> None:
    if not machine.core_pmus:
        note_no_core_pmu(machine)
        return
    tabled = [info for info in infos or machine.events() if info.source == "table"]
    if tabled and not any(info.description or info.long_description for info in tabled):
        note(f"{CATALOG_HINT} the descriptions")
