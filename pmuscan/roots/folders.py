"""A root that is a folder: the top of a tree, its sys/, or its event_source/devices."""

from __future__ import annotations

import os

from pmuscan.errors import RootError
from pmuscan.fileio.files import DiskFiles, cause_of
from pmuscan.roots.paths import DEVICES, TOP_FOLDERS


def open_folder(path: str) -> DiskFiles:
    if os.path.isdir(os.path.join(path, DEVICES)):
        return DiskFiles(path)
    try:
        mount = _mount_point(path)
    except OSError as error:
        raise RootError(path, cause_of(error)) from None
    # A folder that stands where the kernel would put it brings the proc/ and CPU files around it.
    real = os.path.realpath(path)
    if real.endswith("/" + mount):
        return DiskFiles(real.removesuffix(mount))
    return DiskFiles(path, mount)


def folder_sources(files: DiskFiles) -> list[str]:
    """The folders that hold the machine. What stands beside them is no part of it."""
    return [files.folder] if files.mount else [os.path.join(files.folder, top) for top in TOP_FOLDERS]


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
