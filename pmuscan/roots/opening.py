"""From what a user names as a root to its files."""

from __future__ import annotations

import os
from typing import NamedTuple

from pmuscan.errors import RootError
from pmuscan.files import DiskFiles, Files, cause_of
from pmuscan.roots.layout import DEVICES


class Root(NamedTuple):
    files: Files
    label: str
    live: bool = False


def open_root(root: str | os.PathLike[str] | None) -> Root:
    """None is the folder in SYSFS_PATH, else the running machine."""
    if root is None:
        root = os.environ.get("SYSFS_PATH") or None
    if root is None:
        return Root(DiskFiles("/"), "this machine", live=True)
    path = os.fspath(root)
    if os.path.isdir(path):
        try:
            return Root(_open_folder(path), path)
        except OSError as error:
            raise RootError(path, cause_of(error)) from None
    raise RootError(path, "no such file or folder")


def _open_folder(path: str) -> Files:
    if os.path.isdir(os.path.join(path, DEVICES)):
        return DiskFiles(path)
    mount = _mount_point(path)
    # A folder that stands where the kernel would put it brings the proc/ and CPU files around it.
    real = os.path.realpath(path)
    if real.endswith("/" + mount):
        return DiskFiles(real.removesuffix(mount))
    return DiskFiles(path, mount)


def _mount_point(path: str) -> str:
    """Which part of a machine a folder is."""
    if os.path.isdir(os.path.join(path, "bus/event_source/devices")):
        return "sys"
    if os.path.realpath(path).endswith("event_source/devices"):
        return DEVICES
    for name in os.listdir(path):
        if os.path.isfile(os.path.join(path, name, "type")) or os.path.isdir(os.path.join(path, name, "format")):
            return DEVICES
    raise RootError(path, f"not a machine: expected {DEVICES} in it, or a sys or event_source/devices folder")
