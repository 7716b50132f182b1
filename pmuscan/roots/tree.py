"""Writes a machine's files as a real folder tree, with the kernel's links, which perf reads through SYSFS_PATH."""

from __future__ import annotations

import os
import shutil

from pmuscan.errors import InputError
from pmuscan.fileio.atomic import staging_name
from pmuscan.fileio.files import cause_of
from pmuscan.roots.paths import DEVICES, TOP_FOLDERS, path_problem


def write_tree(contents: dict[str, bytes], target: str, *, overwrite: bool) -> None:
    """With `overwrite`, only the target's sys/ and proc/ are replaced."""
    exists = os.path.lexists(target)
    staging = staging_name(os.path.join(target, "tree") if exists else target)
    try:
        if exists:
            _check_target(target, overwrite)
        os.makedirs(staging)
        _fill(os.path.join(staging, "new"), contents, target)
        if not exists:
            os.rename(os.path.join(staging, "new"), target)
        for top in TOP_FOLDERS if exists else ():
            if os.path.lexists(os.path.join(target, top)):
                os.rename(os.path.join(target, top), os.path.join(staging, top))
            if os.path.exists(os.path.join(staging, "new", top)):
                os.rename(os.path.join(staging, "new", top), os.path.join(target, top))
    except OSError as error:
        raise InputError(target, f"cannot be written: {cause_of(error)}") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check_target(target: str, overwrite: bool) -> None:
    if not os.path.isdir(target):
        raise InputError(target, "already exists, and is not a folder")
    if any(os.path.ismount(os.path.join(target, top)) for top in TOP_FOLDERS):
        raise InputError(target, "has a real /sys or /proc mounted in it")
    if os.listdir(target) and not overwrite:
        raise InputError(target, "already exists and is not empty; --force replaces its sys/ and proc/")


def _fill(folder: str, contents: dict[str, bytes], label: str) -> None:
    pmus = set()
    os.makedirs(os.path.join(folder, DEVICES))
    for path, data in contents.items():
        if problem := path_problem(path.removesuffix("/")):
            raise InputError(label, problem)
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
