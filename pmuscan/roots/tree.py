"""Writes a machine's files as a real folder tree, with the kernel's links, which perf reads through SYSFS_PATH."""

import contextlib
import os
import shutil

from pmuscan.errors import InputError
from pmuscan.fileio.atomic import abandoned, staging_name, undisturbed
from pmuscan.fileio.files import blaming
from pmuscan.roots.paths import DEVICES, TOP_FOLDERS


def write_tree(contents: dict[str, bytes], target: str, *, overwrite: bool) -> None:
    """With `overwrite`, only the target's sys/ and proc/ are replaced, and only if they are a machine's."""
    exists = os.path.lexists(target)
    beside = os.path.join(target, "tree") if exists else target
    with blaming(target, start="cannot be written: "):
        if exists and not os.path.isdir(target):
            raise InputError(target, "already exists, and is not a folder")
        for folder in abandoned(beside):  # what a killed run left would make an empty folder look used
            shutil.rmtree(folder, ignore_errors=True)
        if exists:
            _check_target(target, overwrite)
        staging = staging_name(beside)
        try:
            _fill(os.path.join(staging, "new"), contents)
            if exists:
                _swap(staging, target)
            else:
                os.rename(os.path.join(staging, "new"), target)
        finally:
            with undisturbed():
                shutil.rmtree(staging, ignore_errors=True)


def _check_target(target: str, overwrite: bool) -> None:
    tops = [top for top in TOP_FOLDERS if os.path.lexists(os.path.join(target, top))]
    if any(os.path.ismount(os.path.join(target, top)) for top in tops):
        raise InputError(target, "has a real /sys or /proc mounted in it")
    if tops and not os.path.isdir(os.path.join(target, DEVICES)):
        cause = f"is not a machine tree, as it has no {DEVICES}, so not even --force replaces its {tops[0]}"
        raise InputError(target, cause)
    if os.listdir(target) and not overwrite:
        raise InputError(target, "already exists and is not empty; --force replaces its sys/ and proc/")


def _swap(staging: str, target: str) -> None:
    """sys/ leaves last and comes first, so that after each step the target is still one that --force takes."""
    moves = [(os.path.join(target, top), os.path.join(staging, top)) for top in ("proc", "sys")]
    moves += [(os.path.join(staging, "new", top), os.path.join(target, top)) for top in ("sys", "proc")]
    with undisturbed(), contextlib.ExitStack() as undo:
        for source, destination in moves:
            if os.path.lexists(source):
                os.rename(source, destination)
                undo.callback(os.rename, destination, source)
        undo.pop_all()


def _fill(folder: str, contents: dict[str, bytes]) -> None:
    pmus = set()
    os.makedirs(os.path.join(folder, DEVICES))
    for path, data in contents.items():
        inside = path.removeprefix(DEVICES + "/")
        name = inside.partition("/")[0]
        # As in the kernel, a PMU's folder is under sys/devices, where only `system` is taken.
        if inside != path and name not in ("", "system"):
            pmus.add(name)
            path = f"sys/devices/{inside}"
        file = os.path.join(folder, path)
        os.makedirs(os.path.dirname(file), exist_ok=True)
        if not path.endswith("/"):
            with open(file, "xb") as output:
                output.write(data + b"\n")
    # The links come last, so that no file is written through one.
    for name in pmus:
        os.symlink(f"../../../devices/{name}", os.path.join(folder, DEVICES, name))
        os.symlink("../../bus/event_source", os.path.join(folder, "sys/devices", name, "subsystem"))
