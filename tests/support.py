"""Paths and helpers that the tests share."""

import contextlib
import io
import json
import shutil
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pmuscan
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


def running_on(kernel):
    """Inside, counting makes its system calls on this kernel."""
    return mock.patch("pmuscan.live.syscall.kernel", kernel)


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


def copy_tree(source, target, changes=None):
    """A machine with some files under its devices folder changed; None removes one."""
    shutil.copytree(source, target)
    for name, content in (changes or {}).items():
        path = Path(target, DEVICES, name)
        if content is not None:
            write_pmus(target, {name: content})
        elif path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    return Path(target)


def event(name, code="0x1", **fields):
    """An entry of one of perf's tables."""
    return {"EventName": name, "EventCode": code, **fields}


def with_table(root, folder, entries, **options):
    """A machine whose only table holds these entries."""
    table = write_files(folder, {"table.json": entries}) / "table.json"
    return pmuscan.scan(root, catalogs=[table], builtin=False, **options)


def configs(machine, spec):
    return {found.pmu and found.pmu.name: found.attr.config for found in machine.encode(spec)}
