"""Where the kernel puts things, and which of them a folder is: the top of a tree, its sys/, or its PMUs."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal

from pmuscan import limits
from pmuscan.errors import RootError
from pmuscan.fileio.files import DiskFiles, Files, blaming, is_safe_path

PRESET = "preset:"
MODEL = "cpu:"
# From the ID of cpu:ID, and a function that takes warnings, to a description. Only the event tables can tell.
Modeller = Callable[[str, Callable[[str], None]], Mapping[str, Any]]
DEVICES = "sys/bus/event_source/devices"
CPUS = "sys/devices/system/cpu"
MIDR = CPUS + "/cpu{}/regs/identification/midr_el1"
NODES = "sys/devices/system/node"
LAST_CACHE_CPUS = CPUS + "/cpu0/cache/index3/shared_cpu_list"
BYTE_ORDER = "sys/kernel/cpu_byteorder"  # since Linux 6.2
SYSCTL = "proc/sys/kernel"
NFIT = "sys/firmware/acpi/tables/NFIT"
TRACEFS = ("sys/kernel/tracing", "sys/kernel/debug/tracing")
TOP_FOLDERS = ("sys", "proc")
FIXED_TYPES = {"software": 1, "tracepoint": 2, "breakpoint": 5}

# Our own file, in a machine that no kernel made. As a file, it goes along into snapshots and trees.
ORIGIN = "proc/pmuscan_origin"
Origin = Literal["kernel", "description", "model"]


def path_problem(path: str) -> str | None:
    """Why a path cannot be one of a machine's files."""
    if not is_safe_path(path) or path.partition("/")[0] not in TOP_FOLDERS:
        return f"the path '{path[:200]}' does not stay inside sys/ or proc/"
    if path.count("/") > limits.NESTING:
        return f"a path is nested deeper than the limit of {limits.NESTING}"
    return None


def links_to_host(files: Files, path: str) -> bool:
    """Whether a tree's link leads to the host's own /sys, which a root never reads."""
    return (files.link_target(path) or "").startswith("/sys/")


def open_folder(path: str) -> DiskFiles:
    if os.path.isdir(os.path.join(path, DEVICES)):
        return DiskFiles(path)
    with blaming(path, RootError):
        mount = _mount_point(path)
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
