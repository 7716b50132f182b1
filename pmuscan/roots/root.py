"""From what a user names as a root to its files."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pmuscan.errors import InputError, RootError
from pmuscan.fileio.files import DiskFiles, Files
from pmuscan.roots.paths import Modeller, folder_sources, open_folder

if TYPE_CHECKING:
    from pmuscan.fileio.located import DocValue

RootSource = str | os.PathLike[str] | Mapping[str, Any]


class Root(NamedTuple):
    files: Files
    label: str
    live: bool = False
    warnings: Sequence[InputError | str] = ()  # an InputError is about a line of a description
    sources: Sequence[str] = ()  # the files and folders that it is read from


def open_root(root: RootSource | None, model: Modeller) -> Root:
    """None is the folder in SYSFS_PATH, else the running machine."""
    if root is None:
        root = os.environ.get("SYSFS_PATH") or None
    if root is None:
        return Root(DiskFiles("/"), "this machine", live=True)
    if isinstance(root, Mapping):
        from pmuscan.fileio.located import DocValue

        return open_described(DocValue(root, "<dict>", RootError), "<dict>", model)
    path = os.fspath(root)
    if not path or "\0" in path:
        raise RootError(repr(path), "not a path")
    if os.path.isdir(path):
        folder = open_folder(path)
        return Root(folder, path, sources=folder_sources(folder))
    return open_described(path, path, model)


def open_described(root: "str | DocValue", label: str, model: Modeller) -> Root:
    """A snapshot, YAML file, preset or model by its name, or a description that stands inside another document."""
    from pmuscan.roots.stored import Loader

    loader = Loader(model)
    return Root(loader.files(root, label), label, warnings=loader.warnings, sources=loader.sources)
