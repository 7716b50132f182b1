"""pmuscan catalog"""

import argparse
import sys

from pmuscan import catalogs, scan
from pmuscan.catalog.locations import without_credentials
from pmuscan.cli.options import Parser, add_machine_options
from pmuscan.store.sources import UPSTREAM, is_git
from pmuscan.terminal import BOLD, draw_progress, emit, emit_json, emit_table, emit_wrapped, note, warn
from pmuscan.views import Document

_PUBLIC_FIELDS = ("name", "origin", "version", "added", "cpuids", "events", "metrics", "warnings")


def configure(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = actions.add_parser("add", help="store tables, for every later command")
    add.add_argument("source", metavar="SOURCE", help="a folder, file, tar archive, http(s) or git URL, or `perf`")
    fetch = actions.add_parser("fetch", help="store the tables of upstream Linux")
    fetch.add_argument("--url", default=UPSTREAM, help="a mirror or a vendor's kernel (default: %(default)s)")
    for adding in (add, fetch):
        adding.add_argument("--name", help="what to call it; it replaces a catalog of that name")
        adding.add_argument("--ref", help="a git tag, branch or commit")
    listing = actions.add_parser("list", help="the stored catalogs, with origin and version")
    remove = actions.add_parser("remove", help="forget one")
    remove.add_argument("name", metavar="NAME")
    for action in (add, fetch, listing, remove):
        add_machine_options(action)
    parser.examples(
        "pmuscan catalog fetch --ref v7.2",
        "pmuscan catalog add ~/src/linux",
        "pmuscan catalog add my-soc.json --cpuid 0x00000000410fd490",
    )


def run(args: argparse.Namespace) -> int:
    if args.action == "list":
        stored = catalogs.added()
        emit_json(list(map(_document, stored))) if args.json else _print_catalogs(stored)
    elif args.action == "remove":
        catalogs.remove(args.name)
        emit_json({"removed": args.name}) if args.json else emit(f"removed {args.name}")
    else:
        added = _add(args)
        for warning in added.warnings:
            warn(warning)
        emit_json(_document(added)) if args.json else _print_catalogs([added])
    return 0


def _add(args: argparse.Namespace) -> catalogs.AddedCatalog:
    source = args.url if args.action == "fetch" else args.source
    if is_git(source) and sys.stderr.isatty():
        note(f"fetching from {without_credentials(source)}")
    machine = scan(args.root, cpuid=args.cpuid, builtin=False, user_catalogs=False)
    name = (args.name or "linux") if args.action == "fetch" else args.name
    try:
        return catalogs.add(source, name=name, ref=args.ref, machine=machine, progress=_draw_download)
    finally:
        draw_progress("")


def _draw_download(done: int, total: int | None) -> None:
    draw_progress(f"{done / 1e6:.1f} MB", done / total if total else None)


def _document(added: catalogs.AddedCatalog) -> Document:
    return {field: getattr(added, field) for field in _PUBLIC_FIELDS}


def _print_catalogs(stored: list[catalogs.AddedCatalog]) -> None:
    if not stored:
        emit_wrapped("No added catalogs; `pmuscan catalog fetch` or `pmuscan catalog add SOURCE` adds one.")
    for added in stored:
        emit((BOLD, added.name))
        rows = [("origin", added.origin), ("version", added.version), ("added", added.added)]
        rows.append(("holds", f"{added.events} events, {added.metrics} metrics"))
        emit_table((), rows + [("bound to", cpuid) for cpuid in added.cpuids], indent=2)
