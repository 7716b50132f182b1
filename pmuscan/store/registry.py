"""What is in the store. NAME.json names a folder of untouched table files; replacing it is the one step of an add."""

import json
import os
from typing import NamedTuple

from pmuscan import limits
from pmuscan.catalog.table import Table
from pmuscan.catalog.tableset import Catalog, LooseCatalog, MappedCatalog, MappedFolder, names_in
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import DiskFiles, cause_of, is_safe_path, read_file
from pmuscan.store import store_folder

FORMAT = 1
MANIFEST = ".json"


class AddedCatalog(NamedTuple):
    """Use `name`, `origin`, `version`, `added`, `cpuids`, `events`, `metrics` and `warnings`; the rest is internal."""

    name: str
    origin: str
    version: str
    added: str
    cpuids: list[str]  # for a table with no mapfile: the CPUs that its entries without a Compat are bound to
    events: int
    metrics: int
    order: int
    folder: str
    mapped: list[str]  # the folders that have a mapfile; or else:
    tables: list[str]
    standard: list[str]
    unit: str
    warnings: tuple[str, ...] = ()  # what was left out or doubted when it was added


def catalog_names() -> list[str]:
    return [name.removesuffix(MANIFEST) for name in names_in(DiskFiles(store_folder()), "") if name.endswith(MANIFEST)]


def added_catalogs() -> list[AddedCatalog]:
    """Oldest first; later ones win."""
    return sorted(map(read_manifest, catalog_names()), key=lambda added: added.order)


def read_manifest(name: str) -> AddedCatalog:
    path = os.path.join(store_folder(), name + MANIFEST)
    remedy = f"`pmuscan catalog remove {name}` removes it"
    try:
        manifest = json.loads(read_file(path, limits.DOCUMENT_BYTES))
        if manifest["format"] > FORMAT:
            raise CatalogError(path, f"has format {manifest['format']}, from a newer pmuscan; {remedy}")
        manifest["warnings"] = tuple(manifest.get("warnings", ()))
        added = AddedCatalog(name, *(manifest[field] for field in AddedCatalog._fields[1:]))
        paths = [added.folder, *filter(None, added.mapped), *added.tables, *added.standard]
        if not all(map(is_safe_path, paths)) or not isinstance(added.order, int):
            raise ValueError
    except OSError as error:
        raise CatalogError(path, f"{cause_of(error)}; {remedy}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise CatalogError(path, f"is damaged; {remedy}") from None
    return added


def open_added(added: AddedCatalog) -> Catalog:
    files, label = DiskFiles(os.path.join(store_folder(), added.folder)), f"added catalog {added.name}"
    if added.mapped:
        return MappedCatalog(label, [MappedFolder(files, folder) for folder in added.mapped])
    table = Table(files, "", added.tables, [(files, path) for path in added.standard], added.unit)
    # With no CPU id, each entry has a Compat or names its own CPU.
    return LooseCatalog(label, table, added.cpuids or None)
