"""pmuscan serve"""

import argparse
import contextlib
import importlib.util
import ipaddress
import os
import shlex
import signal
import socket
import sys

import pmuscan
from pmuscan.cli.options import Parser, add_machine_options, whole_number
from pmuscan.cli.signals import Terminated
from pmuscan.errors import PmuscanError
from pmuscan.server.access import (
    TOKEN_VARIABLE,
    Access,
    Address,
    host_name,
    read_token,
    tcp_listener,
    unix_listener,
    url_of,
)
from pmuscan.server.fleet import LOCAL, NAME, NAME_RULE, Fleet, Served, TableSettings
from pmuscan.terminal import emit, emit_json, warn
from pmuscan.wording import counted

PORT = 8417
LOOPBACK = ipaddress.IPv4Address("127.0.0.1")
port_number = whole_number("a port", 0, 65535)


def configure(parser: Parser) -> None:
    add = parser.add_argument
    add("--machine", metavar="NAME=ROOT", type=_machine, action="append", default=[], help="serve this root too")
    add("--snapshots", metavar="DIR", action="append", default=[], help="serve each NAME.snapshot and NAME.yaml in DIR")
    add("--no-local", action="store_true", help=f"do not serve this machine (or --root) as `{LOCAL}`")
    add("--refresh", metavar="SECONDS", type=_seconds, default=2.0, help="how often to look for changes (default: 2)")
    add("--port", metavar="N", type=port_number, help=f"default: {PORT}; 0 takes a free one")
    add("--host", metavar="ADDRESS", type=ip_address, help=f"the IP address to listen on (default: {LOOPBACK})")
    add("--socket", metavar="PATH", help="listen on a Unix socket instead")
    add("--allow-remote", action="store_true", help="allow a --host that is not loopback; needs a token")
    add("--token-file", metavar="FILE", help=f"require the bearer token in FILE (default: ${TOKEN_VARIABLE})")
    add("--allow-host", metavar="NAME", type=_host, action="append", default=[], help="accept this Host header too")
    add_machine_options(parser)
    parser.examples(
        "pmuscan serve --machine laptop=preset:intel-hybrid",
        "pmuscan serve --snapshots fleet/ --socket /run/pmuscan/api.sock",
    )


def run(args: argparse.Namespace) -> int:
    named, access = _named_machines(args), _access(args)
    require_extra("serve", "fastapi", "uvicorn", "httptools")
    from pmuscan.server.runner import run_service

    try:
        with _listener(args) as listener:
            settings = TableSettings(args.catalog, not args.no_builtin, args.compat_syntax)
            fleet = Fleet(named, args.snapshots, settings, _log)
            with fleet.watched(args.refresh):
                ended_by = run_service(fleet, access, listener, lambda: _announce(args, url_of(listener), fleet))
    except Terminated as ending:  # before the service was ready
        if ending.number != signal.SIGTERM:
            raise
        return 0
    return 130 if ended_by == signal.SIGINT else 0


def _log(message: str) -> None:
    with contextlib.suppress(OSError):  # a closed log must not end the watch
        warn(message)


def _announce(args: argparse.Namespace, url: str | None, fleet: Fleet) -> None:
    names = list(fleet.machines)
    if args.json:
        emit_json({"url": url, "socket": args.socket, "machines": names})
    else:
        emit(f"Serving {counted(len(names), 'machine')} at {url or args.socket}")
    sys.stdout.flush()


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        project = os.path.dirname(os.path.dirname(os.path.abspath(pmuscan.__file__)))
        if os.path.isfile(os.path.join(project, "pyproject.toml")):
            remedy = f"pip install -e {shlex.quote(f'{project}[{extra}]')}"
        else:
            remedy = f"pip install '.[{extra}]' in a checkout of pmuscan"
        raise PmuscanError(f"{extra} needs {', '.join(missing)}, from the extra pmuscan[{extra}]: {remedy}")


def _named_machines(args: argparse.Namespace) -> dict[str, Served]:
    """--cpuid is one machine's id, so it goes with --root and leaves the others their own."""
    if args.no_local and (args.root is not None or args.cpuid is not None):
        raise PmuscanError(f"--root and --cpuid are for the machine `{LOCAL}`, which --no-local leaves out")
    if args.no_local and not args.machine and not args.snapshots:
        raise PmuscanError("--no-local leaves nothing to serve; add --machine or --snapshots")
    named = {} if args.no_local else {LOCAL: Served(args.root, args.cpuid)}
    for name, root in args.machine:
        if name in named:
            hint = "; --root gives that one" if name == LOCAL else ""
            raise PmuscanError(f"two machines are named {name}{hint}")
        named[name] = Served(root)
    return named


def _access(args: argparse.Namespace) -> Access:
    if args.socket is not None and (args.host is not None or args.port is not None):
        raise PmuscanError("--socket excludes --host and --port")
    token = read_token(args.token_file)
    is_remote = args.host is not None and not args.host.is_loopback
    if is_remote and not (args.allow_remote and token):
        needs = f"--allow-remote and a token (--token-file or {TOKEN_VARIABLE})"
        raise PmuscanError(f"other machines can reach {args.host}, so it needs {needs}")
    # No browser reaches a Unix socket, and a remote service has names of its own.
    takes_any_host = (is_remote or args.socket is not None) and not args.allow_host
    return Access(token, None if takes_any_host else frozenset(args.allow_host))


def _listener(args: argparse.Namespace) -> contextlib.AbstractContextManager[socket.socket]:
    if args.socket is None:
        return tcp_listener(args.host or LOOPBACK, PORT if args.port is None else args.port)
    if not args.socket:
        raise PmuscanError("--socket needs a path")
    return unix_listener(args.socket)


def _machine(text: str) -> tuple[str, str]:
    name, _, root = text.partition("=")
    if not root:
        raise argparse.ArgumentTypeError(f"expected NAME=ROOT, not '{text}'")
    if not NAME.fullmatch(name):
        raise argparse.ArgumentTypeError(f"'{name}': {NAME_RULE}")
    return name, root


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0.01 <= float(text) <= 86400:
            return float(text)
    raise argparse.ArgumentTypeError(f"expected seconds in 0.01..86400, not '{text}'")


def ip_address(text: str) -> Address:
    try:
        return LOOPBACK if text == "localhost" else ipaddress.ip_address(text.removeprefix("[").removesuffix("]"))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected an IP address such as 127.0.0.1 or ::1, not '{text}'") from None


def _host(text: str) -> str:
    if name := host_name(text):
        return name
    raise argparse.ArgumentTypeError(f"expected a host name such as pmu.example.org, not '{text}'")
