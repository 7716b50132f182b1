"""The options by which stat, plan and evaluate choose what to count."""

from __future__ import annotations

import argparse


def add_selection_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-e", "--event", dest="events", metavar="SPECS", action="append", default=[], help="events, in perf's syntax")
    add(
        "-M", "--metrics", metavar="NAMES", action="append", default=[],
        help="metrics and groups of metrics, with commas between",
    )  # fmt: skip
    add(
        "--topdown", metavar="LEVEL", nargs="?", const=1, type=_level,
        help="the top-down tree, down to this level (default: 1)",
    )  # fmt: skip


def _level(text: str) -> int:
    if not text.isdecimal() or not int(text[:9]):
        raise argparse.ArgumentTypeError(
            f"a level is a number from 1 up, not '{text}'; put -- before a command or file"
        )
    return int(text[:9])
