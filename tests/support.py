"""Paths and helpers that the tests share."""

import contextlib
import io
import json
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from pmuscan.cli.main import main

PROJECT = Path(__file__).resolve().parent.parent
TREES = PROJECT / "testdata" / "sysfs"
HYBRID = TREES / "lunarlake"
SERVER = TREES / "sapphirerapids"
ARM = TREES / "arm-hetero"
VM = TREES / "vm"
DEVICES = "sys/bus/event_source/devices"
COMMAND = [sys.executable, "-m", "pmuscan"]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*args, stdin=b""):
    """The command, in this process."""
    out, err = io.StringIO(), io.StringIO()
    source = io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin)))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), mock.patch.object(sys, "stdin", source):
        status = main([str(arg) for arg in args])
    return Result(status, out.getvalue(), err.getvalue())


def write_files(folder, files):
    """Text, bytes or JSON values by relative path."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)


def write_pmus(folder, files):
    """A machine that has only these files under its devices folder."""
    write_files(Path(folder, DEVICES), files)
    return Path(folder)
