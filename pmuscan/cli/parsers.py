"""The full command-line parser."""

from __future__ import annotations

import argparse
from typing import Any

from pmuscan.cli.output import terminal_width


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Given a width, argparse does not import shutil and its compression modules.
        super().__init__(prog, width=min(terminal_width(), 100) - 2, max_help_position=28)


class Once(argparse.Action):
    """An option that takes one value. argparse would keep the last of several without a word."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "is given twice, but this command uses only one")
        setattr(namespace, self.dest, value)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_Formatter, allow_abbrev=False, **settings)

    def examples(self, *lines: str) -> None:
        self.epilog = "examples:\n" + "\n".join(f"  {line}" for line in lines)

    def parse(self, words: list[str]) -> dict[str, Any]:
        """Lets options stand between arguments, which argparse allows only where none takes all the rest."""
        found, left_over = self.parse_known_args(words)
        if left_over:
            takes_rest = any(action.nargs in (argparse.PARSER, argparse.REMAINDER) for action in self._actions)
            can_mix = not takes_rest and "--" not in words
            found = self.parse_intermixed_args(words) if can_mix else self.parse_args(words)
        return vars(found)
