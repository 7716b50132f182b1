"""What commands share: the parser, the common options, and the way to name many PMUs in few characters."""

import argparse
import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

from pmuscan import Machine, scan
from pmuscan.abi.pmunames import fold_names, is_long, split_instance
from pmuscan.errors import InputError
from pmuscan.fileio.files import decode_text
from pmuscan.terminal import terminal_width, warn

Options = argparse._ActionsContainer  # a parser, or a group of its options


def _formatter(prog: str) -> argparse.HelpFormatter:
    # Given a width, argparse does not import shutil and its compression modules.
    return argparse.RawDescriptionHelpFormatter(prog, width=min(terminal_width(), 100) - 2, max_help_position=28)


class _Once(argparse.Action):
    """An option that takes one value. argparse would keep the last of several without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "is given twice, but this command uses only one")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_formatter, allow_abbrev=False, **settings)

    def examples(self, *lines: str) -> None:
        self.epilog = "examples:\n" + "\n".join(f"  {line}" for line in lines)

    def parse(self, words: list[str]) -> dict[str, Any]:
        """--topdown takes only a number as its level, and leaves a command or a file alone."""
        self.set_defaults(given_words=words)  # for advice that repeats them
        at = next((at for at, word in enumerate(words) if word.startswith("--topdown")), len(words))
        if words[at : at + 1] == ["--topdown"] and not "".join(words[at + 1 : at + 2]).lstrip("-").isdecimal():
            found = self._parse_mixed([*words[:at], "--topdown=1", *words[at + 1 :]])
            if found.get("topdown"):  # or else it was a word of the command
                return found
        return self._parse_mixed(words)

    def _parse_mixed(self, words: list[str]) -> dict[str, Any]:
        """Lets options stand between arguments, which argparse allows only where none takes all the rest."""
        found, left_over = self.parse_known_args(words)
        if left_over:
            takes_rest = any(action.nargs in (argparse.PARSER, argparse.REMAINDER) for action in self._actions)
            can_mix = not takes_rest and "--" not in words
            found = self.parse_intermixed_args(words) if can_mix else self.parse_args(words)
        return vars(found)


def add_json_option(options: Options) -> None:
    options.add_argument("--json", action="store_true", help="print only JSON on stdout")


def machine_group(parser: argparse.ArgumentParser) -> Options:
    """Make it last, so that the help begins with what is the command's own."""
    return parser.add_argument_group("machine and catalogs")


def add_catalog_options(group: Options) -> None:
    group.add_argument("--catalog", metavar="PATH", action="append", default=[], help="event tables; later ones win")
    group.add_argument("--no-builtin", action="store_true", help="use no built-in or added tables")


def add_table_options(group: Options) -> None:
    add = group.add_argument
    add("--cpuid", metavar="ID", help="use this CPU id, not the detected one")
    add_catalog_options(group)
    add("--compat-syntax", choices=("auto", "glob", "regex"), default="auto", help="how to read Compat values")


def add_machine_options(parser: argparse.ArgumentParser, output: Options | None = None) -> Options:
    """Gives their group. --json comes with them, and is listed under `output` if the command has such a group."""
    add_json_option(output or parser)
    group = machine_group(parser)
    group.add_argument("--root", metavar="PATH", action=_Once, help="a folder, snapshot, YAML, preset:NAME or cpu:ID")
    add_table_options(group)
    return group


def scan_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The shared options as arguments of scan()."""
    return {
        "cpuid": args.cpuid,
        "catalogs": args.catalog,
        "builtin": not args.no_builtin,
        "compat_syntax": args.compat_syntax,
    }


def open_machine(args: argparse.Namespace) -> Machine:
    """The machine that the options name. Its warnings are printed when the command ends."""
    machine = scan(args.root, **scan_settings(args))
    args.scanned.append(machine)
    return machine


def protect_inputs(args: argparse.Namespace, output: str, *others: str) -> None:
    """Refuses an output that would replace a part of an opened machine, a table or one of the other inputs."""
    from pmuscan.fileio.atomic import check_spares
    from pmuscan.store import catalogs_from_environment, store_folder

    machines = [machine for machine in args.scanned if isinstance(machine, Machine)]
    roots = [source for machine in machines for source in machine.hardware.root.sources]
    catalogs = [*args.catalog, *catalogs_from_environment()]
    check_spares(output, [*roots, *others, store_folder()], catalogs)


def read_specs(given: list[str]) -> list[str]:
    """The arguments, with `-` replaced by the lines of standard input, less their # comments."""
    specs = []
    for spec in given:
        if spec == "-":
            lines = decode_text(sys.stdin.buffer.read(), "standard input", InputError).splitlines()
            found = list(filter(None, map(_without_comment, lines)))
            if not found:
                warn("standard input holds no spec")
            specs += found
        else:
            specs.append(spec)
    return specs


def _without_comment(line: str) -> str:
    """A quoted value, as in name='take #2', may hold the sign."""
    return re.sub(r"('[^']*')|#.*", lambda found: found[1] or "", line).strip()


def add_selection_options(options: Options) -> None:
    add = options.add_argument
    add("-e", "--event", dest="events", metavar="SPECS", action="append", default=[], help="events, in perf's syntax")
    add(
        "-M", "--metrics", metavar="NAMES", action="append", default=[],
        help="metrics, their groups, or NAME=FORMULA, with commas between",
    )  # fmt: skip
    add(
        "--topdown", metavar="LEVEL", nargs="?", const=1, type=whole_number("a level", 1),
        help="the top-down tree, down to this level (default: 1)",
    )  # fmt: skip


def whole_number(what: str, least: int, most: int = 1 << 31) -> Callable[[str], int]:
    def parse(text: str) -> int:
        digits = text.strip()
        if not (digits.isascii() and digits.isdigit() and len(digits) < 20 and least <= int(digits) <= most):
            raise argparse.ArgumentTypeError(f"expected {what} from {least} to {most}, not {text[:40]!r}")
        return int(digits)

    return parse


@functools.lru_cache(maxsize=256)  # thousands of events have the same few
def pmu_names(machine: Machine, pmus: tuple[str, ...]) -> list[str]:
    """Siblings as uncore_imc_{0..7}; a long list as arm_dmc620_*, or name by name if that would mean more."""
    return [name for fold in fold_names(pmus) for name in (_globbed(machine, fold, pmus) if is_long(fold) else [fold])]


def pmus_text(machine: Machine, pmus: Iterable[str]) -> str:
    return ", ".join(pmu_names(machine, tuple(pmus)))


def _globbed(machine: Machine, fold: str, pmus: Iterable[str]) -> list[str]:
    stem = fold.partition("{")[0]
    members = [pmu for pmu in pmus if split_instance(pmu)[0] == stem]
    for glob in (stem + "*", os.path.commonprefix(members) + "*"):  # noqa: RUF071 (names, not paths)
        if {pmu.name for pmu in machine.find_pmus(glob)} == set(members):
            return [glob]
    return members
