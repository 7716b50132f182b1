"""Output that appears whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from pmuscan.errors import InputError
from pmuscan.fileio.files import cause_of


def staging_name(path: str) -> str:
    """A hidden, unused name beside `path`, so that a rename puts it in place."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.part")


@contextlib.contextmanager
def atomic_file(path: str, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which takes the name `path` only if the block ends well."""
    if os.path.lexists(path):
        if not overwrite:
            raise InputError(path, "already exists; --force replaces it")
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(path, "is not a regular file, so it is not replaced")
    staging = staging_name(path)
    try:
        with open(os.open(staging, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as output:
            yield output
        os.replace(staging, path)
    except OSError as error:
        raise InputError(path, f"cannot be written: {cause_of(error)}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(staging)
