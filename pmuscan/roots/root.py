"""From what a user names as a root to its files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pmuscan.errors import RootError
from pmuscan.fileio.files import DiskFiles, Files
from pmuscan.roots.folders import open_folder

if TYPE_CHECKING:
    from pmuscan.fileio.schema import Value

RootSource = str | os.PathLike[str] | Mapping[str, Any]


class Root(NamedTuple):
    files: Files
    label: str
    live: bool = False
    warnings: Sequence[str] = ()


def open_root(root: RootSource | None) -> Root:
    """None is the folder in SYSFS_PATH, else the running machine."""
    if root is None:
        root = os.environ.get("SYSFS_PATH") or None
    if root is None:
        return Root(DiskFiles("/"), "this machine", live=True)
    if isinstance(root, Mapping):
        from pmuscan.fileio.schema import Value

        return open_described(Value(root, "<dict>", RootError), "<dict>")
    path = os.fspath(root)
    if not path or "\0" in path:
        raise RootError(repr(path), "not a path")
    return Root(open_folder(path), path) if os.path.isdir(path) else open_described(path, path)


def open_described(root: str | Value, label: str) -> Root:
    """A snapshot, YAML file or preset by its name, or a description that stands inside another document."""
    from pmuscan.roots.stored import load_root

    warnings: list[str] = []
    return Root(load_root(root, label, warnings), label, warnings=warnings)
