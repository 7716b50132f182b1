"""Chooses the command, and turns errors into exit statuses. Only the chosen command is imported."""

import sys
from collections.abc import Sequence
from types import SimpleNamespace

from pmuscan.errors import PmuscanError, SpecError
from pmuscan.fileio.files import cause_of
from pmuscan.terminal import emit, error, warn
from pmuscan.version import __version__
from pmuscan.wording import did_you_mean, near_names

# Command: its module in this package, and its line in --help. A module has configure(parser) and run(args), or, if
# it holds several commands, configure_NAME and run_NAME for each.
_JOBS = {
    "find an event or a metric": {
        "list": ("listing", "the events this machine can count"),
        "search": ("finding", "events and metrics by meaning, best first"),
        "metrics": ("metrics", "the metrics that can be counted, with their events"),
        "explain": ("finding", "why this machine has or lacks an event or metric"),
        "encode": ("encode", "an event spec as perf_event_attr"),
        "decode": ("finding", "a raw code or an attr as terms and names"),
    },
    "count": {
        "stat": ("stat", "count events and metrics for a command, a process or the machine"),
        "compare": ("compare", "what changed between two commands or two saved reports"),
        "evaluate": ("evaluate", "compute metrics from what perf stat printed"),
        "plan": ("plan", "pack events and metrics into groups that fit the counters"),
        "export": ("export", "serve counts and metrics to Prometheus"),
        "doctor": ("doctor", "what stands in the way of counting, and the remedies"),
    },
    "look at a machine": {
        "pmus": ("pmus", "its PMUs, with CPUs, identifiers and caps"),
        "show": ("pmus", "one PMU in full, with its bit layout"),
        "snapshot": ("roots", "save a machine as one text file"),
        "tree": ("roots", "write a machine as a folder tree that perf can read"),
        "presets": ("roots", "the machines that --root preset:NAME gives"),
        "cpus": ("roots", "the CPUs that --root cpu:ID gives"),
        "serve": ("serve", "the same answers over HTTP, with a page to browse them"),
    },
    "tables, recordings and tests": {
        "catalog": ("catalog", "add event tables, with descriptions and metrics"),
        "meta": ("meta", "write and read PMU facts in perf.data"),
        "check": ("testing", "test expectations against many machines"),
        "diff": ("testing", "what differs between two machines, or two catalogs"),
        "lint": ("testing", "find mistakes in event tables, or in a machine's own events"),
    },
}
COMMANDS = {name: command for commands in _JOBS.values() for name, command in commands.items()}

_EXAMPLES = """\
examples:
  pmuscan list l2 miss
  pmuscan stat --topdown ./app
  pmuscan pmus --root preset:intel-hybrid
  pmuscan encode '{cycles,instructions}:u' --json

Options come after the command; `pmuscan COMMAND --help` lists them.
Exit status: 0 yes, 1 no, 2 bad usage or unusable input."""


def main(argv: Sequence[str] | None = None) -> int:
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except PmuscanError as problem:
        error(str(problem))
        return 1 if isinstance(problem, SpecError) else 2
    except (RecursionError, MemoryError) as problem:
        error(
            "the input is " + ("nested too deeply" if isinstance(problem, RecursionError) else "too large for memory")
        )
        return 2
    except OSError as problem:
        error(f"{problem.filename}: {cause_of(problem)}" if problem.filename else cause_of(problem))
        return 2


def _dispatch(words: list[str]) -> int:
    name = words[0] if words else ""
    if name in ("-V", "--version"):
        emit(f"pmuscan {__version__}")
        return 0
    if name in ("", "-h", "--help", "help"):
        print(_overview(), file=sys.stdout if name else sys.stderr)
        return 0 if name else 2
    if name not in COMMANDS:
        hint = "; options come after the command" if name.startswith("-") else did_you_mean(near_names(name, COMMANDS))
        raise PmuscanError(f"no command '{name}'{hint}")
    from pmuscan.cli.options import Parser

    module, summary = COMMANDS[name]
    command = __import__(f"pmuscan.cli.{module}", fromlist=["run"])
    suffix = "" if hasattr(command, "run") else f"_{name}"
    parser = Parser(prog=f"pmuscan {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    getattr(command, f"configure{suffix}")(parser)
    try:
        values = parser.parse(words[1:])
    except SystemExit as leaving:
        return int(leaving.code or 0)
    args = SimpleNamespace(scanned=[], **values)
    try:
        return int(getattr(command, f"run{suffix}")(args))
    finally:
        # Files are read on first use, so the warnings are complete only now.
        for message in dict.fromkeys(message for machine in args.scanned for message in machine.warnings):
            warn(message)


def _overview() -> str:
    lines = ["usage: pmuscan COMMAND [options] | --version", "", "Tells what a Linux machine can count, and counts it."]
    for job, commands in _JOBS.items():
        lines += ["", f"{job}:", *(f"  {name:<9} {summary}" for name, (_, summary) in commands.items())]
    return "\n".join([*lines, "", _EXAMPLES])
