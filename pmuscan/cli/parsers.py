"""The full command-line parser."""

from __future__ import annotations

import argparse
from typing import Any

from pmuscan.cli.output import terminal_width


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        # Given a width, argparse does not import shutil and its compression modules.
        super().__init__(prog, width=min(terminal_width(), 100) - 2, max_help_position=28)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=_Formatter, allow_abbrev=False, **settings)

    def examples(self, *lines: str) -> None:
        self.epilog = "examples:\n" + "\n".join(f"  {line}" for line in lines)

    def parse(self, words: list[str]) -> dict[str, Any]:
        """Lets options stand between arguments, which argparse allows only where there are no subcommands."""
        found, left_over = self.parse_known_args(words)
        if left_over:
            can_mix = self._subparsers is None and "--" not in words
            found = self.parse_intermixed_args(words) if can_mix else self.parse_args(words)
        return vars(found)
