"""Whether writing one path would destroy another that is being read."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from pmuscan.errors import InputError
from pmuscan.fileio.files import YAML_SUFFIXES

_TABLE_SUFFIXES = (".json", ".csv", *YAML_SUFFIXES)


def check_spares(output: str, inputs: Iterable[str], catalogs: Iterable[str] = ()) -> None:
    """Refuses an existing output that is one of the inputs, lies in one or holds one, under any name or link.

    Of a catalog that is a folder, only the tables are read.
    """
    if not (os.path.isfile(output) or os.path.isdir(output)):
        return
    may_be_table = os.path.realpath(output).lower().endswith(_TABLE_SUFFIXES)
    tables = [path for path in catalogs if may_be_table or not _holds(path, output)]
    for source in filter(os.path.exists, [*inputs, *tables]):
        if os.path.samefile(output, source):
            raise InputError(output, "is an input of this command, so it is not replaced; name another output")
        if _holds(source, output) or _holds(output, source):
            raise InputError(output, f"overlaps the input {source}, so it is not replaced; name another output")


def _holds(folder: str, path: str) -> bool:
    return Path(folder).resolve() in Path(path).resolve().parents
