"""Adds catalogs to the store and removes them. An interrupted change leaves the old state."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pmuscan.abi.cpuids import arch_family, arch_of_cpuid
from pmuscan.catalog.locations import without_credentials
from pmuscan.catalog.table import Table, read_source
from pmuscan.catalog.tableset import Catalog, LooseCatalog, MappedCatalog
from pmuscan.errors import CatalogError
from pmuscan.fileio.atomic import atomic_file
from pmuscan.fileio.files import cause_of
from pmuscan.store import store_folder
from pmuscan.store.registry import FORMAT, MANIFEST, AddedCatalog, catalog_names, read_manifest
from pmuscan.store.sources import PERF, Progress, fetch
from pmuscan.wording import did_you_mean, near_names

_NAME = re.compile(r"\w[\w.\-]{0,99}", re.ASCII)
_DATA = ".tables-"
_STANDARD = ".standard"


def add(
    source: str,
    cpuids: Callable[[], Sequence[str]],
    name: str | None = None,
    ref: str | None = None,
    progress: Progress | None = None,
) -> AddedCatalog:
    """`cpuids` gives the machine's CPU ids, first CPU first. It is asked only for a loose or broken table."""
    if name is not None and not _NAME.fullmatch(name):
        raise CatalogError(name, "a catalog's name has only letters, digits, '_', '.' and '-'")
    origin = os.path.abspath(source) if source != PERF and os.path.exists(source) else without_credentials(source)
    with contextlib.ExitStack() as cleanup:
        catalog, version = fetch(source, ref, progress, cleanup)
        tables, warnings = _readable_tables(catalog, cpuids)
        events = sum(len(named) for table in tables for named in table.contents.events.values())
        metrics = sum(len(named) for table in tables for named in table.contents.metrics.values())
        if not events and not metrics:
            raise CatalogError(catalog.label, "; ".join(["holds no events or metrics", *warnings[:3]]))
        files, layout = _files_to_keep(catalog, tables)
        bound = _binding(catalog, cpuids)
    odd_ids = [cpuid for cpuid in bound if not arch_of_cpuid(cpuid)]
    warnings += [f"'{cpuid}' has the form of no known CPU id; `pmuscan cpus` lists those" for cpuid in odd_ids]
    digest = hashlib.sha256(b"\0".join(files[path] for path in sorted(files))).hexdigest()[:12]
    with _locked() as others:
        name = name or _default_name(origin, bound, others)
        added = AddedCatalog(
            name,
            origin,
            version or f"sha256 {digest}",
            time.strftime("%Y-%m-%d"),
            bound,
            events,
            metrics,
            1 + max((other.order for other in others), default=0),
            f"{name}{_DATA}{os.urandom(4).hex()}",
            **layout,
            warnings=tuple(warnings),
        )
        _write(added, files)
    return added


def remove(name: str) -> None:
    if name not in catalog_names():
        raise CatalogError(name, f"no added catalog has this name{did_you_mean(near_names(name, catalog_names()))}")
    with _locked():
        os.unlink(os.path.join(store_folder(), name + MANIFEST))


def _binding(catalog: Catalog, cpuids: Callable[[], Sequence[str]]) -> list[str]:
    if not isinstance(catalog, LooseCatalog):
        return []
    contents = catalog.table.contents
    scopes = [scope for scope in (*contents.events, *contents.metrics) if not scope.compat and not scope.midr]
    if not scopes:
        return []
    known = list(cpuids())
    if not known:
        raise CatalogError(catalog.label, "has no mapfile, so it must be bound to a CPU id; give one with --cpuid")
    # Entries with no Unit are for one core type; those that name their PMUs may be for them all.
    return known[:1] if any(not scope.unit for scope in contents.events) else known


def _default_name(origin: str, bound: list[str], others: Sequence[AddedCatalog]) -> str:
    """Adding the same source again replaces it; another source never does."""
    base = re.sub(
        r"(\.(tar|tgz|gz|xz|bz2|git|json|ya?ml))+$", "", origin.partition("?")[0].rstrip("/").rpartition("/")[2]
    )
    base = re.sub(r"[^\w.\-]", "-", base, flags=re.ASCII).strip(".-")[:90] or "catalog"
    same = {other.name for other in others if (other.origin, other.cpuids) == (origin, bound)}
    taken = set(catalog_names()) - same
    return next(name for name in (base, *(f"{base}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


def _write(added: AddedCatalog, files: dict[str, bytes]) -> None:
    for path, data in files.items():
        target = os.path.join(store_folder(), added.folder, path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as output:
            output.write(data)
    with atomic_file(os.path.join(store_folder(), added.name + MANIFEST), overwrite=True) as manifest:
        manifest.write(json.dumps({"format": FORMAT} | added._asdict(), indent=1).encode())


@contextlib.contextmanager
def _locked() -> Iterator[list[AddedCatalog]]:
    """Gives what the store holds, and afterwards drops the folders that no manifest names."""
    try:
        os.makedirs(store_folder(), exist_ok=True)
        with open(os.path.join(store_folder(), ".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield list(filter(None, _manifests().values()))
            finally:
                _sweep()
    except OSError as error:
        raise CatalogError(error.filename or store_folder(), f"cannot be written: {cause_of(error)}") from None


def _manifests() -> dict[str, AddedCatalog | None]:
    manifests: dict[str, AddedCatalog | None] = dict.fromkeys(catalog_names())
    for name in manifests:
        with contextlib.suppress(CatalogError):
            manifests[name] = read_manifest(name)
    return manifests


def _sweep() -> None:
    manifests = _manifests()
    for entry in os.listdir(store_folder()):
        name, mark, _ = entry.rpartition(_DATA)
        added = manifests.get(name)
        # The files of a manifest that this version cannot read are not its to judge.
        if mark and not entry.endswith(MANIFEST) and (name not in manifests or (added and added.folder != entry)):
            shutil.rmtree(os.path.join(store_folder(), entry), ignore_errors=True)


def _readable_tables(catalog: Catalog, cpuids: Callable[[], Sequence[str]]) -> tuple[list[Table], list[str]]:
    """With warnings for the rest. Reading them all now spares each later command a broken one.

    A broken table is refused only if it is for one of these CPUs, or stands alone.
    """
    folders = catalog.folders if isinstance(catalog, MappedCatalog) else []
    faults = [folder.fault for folder in folders if folder.fault]
    tables, warnings = [], []
    for table in dict.fromkeys([*(choice.table for choice in catalog.every_table()), *catalog.common_tables()]):
        try:
            warnings += [f"{table.files.where(file)}: {cause}" for file, cause in table.contents.warnings]
            tables.append(table)
        except CatalogError as error:
            faults.append(error)
    if faults and not tables:
        raise faults[0]
    for cpuid in cpuids() if faults else ():
        for choice in catalog.for_cpu(arch_family(arch_of_cpuid(cpuid)), cpuid, warnings.append):
            _ = choice.table.contents  # raises for a broken one
    left_out = [f"{fault}; the tables that need this file are left out" for fault in faults]
    return tables, list(dict.fromkeys([*left_out, *warnings]))


def _files_to_keep(catalog: Catalog, tables: Sequence[Table]) -> tuple[dict[str, bytes], dict[str, Any]]:
    """By their paths in the store, with the manifest's account of them."""
    strangers = {(table.files, path) for table in tables for path in table.contents.passed_over}
    own = [(table.files, path) for table in tables for path in table.paths]
    files = {path: read_source(source, path) for source, path in own if (source, path) not in strangers}
    if isinstance(catalog, MappedCatalog):
        folders = [folder for folder in catalog.folders if not folder.fault]
        for folder in folders:
            for path in (folder.mapfile, *(path for _, path in folder.standard if not folder.is_perfmon)):
                with contextlib.suppress(CatalogError):  # the tables that need it are left out already
                    files[path] = read_source(folder.files, path)
        return files, {"mapped": [folder.folder for folder in folders], "tables": [], "standard": [], "unit": ""}
    (table,) = tables
    standard = {
        path if source is table.files else f"{_STANDARD}/{path}": read_source(source, path)
        for source, path in table.standard
        if (source, path) not in strangers
    }
    return files | standard, {"mapped": [], "tables": list(files), "standard": list(standard), "unit": table.unit}
