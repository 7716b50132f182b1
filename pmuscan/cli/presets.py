"""pmuscan presets"""

from __future__ import annotations

import argparse

from pmuscan import presets
from pmuscan.cli.options import Parser, add_json_option
from pmuscan.terminal import emit_json, emit_table


def configure(parser: Parser) -> None:
    add_json_option(parser)
    parser.examples("pmuscan presets", "pmuscan pmus --root preset:arm-server")


def run(args: argparse.Namespace) -> int:
    if args.json:
        emit_json([{"name": name, "description": description} for name, description in presets().items()])
    else:
        emit_table((), [(f"preset:{name}", description) for name, description in presets().items()])
    return 0
