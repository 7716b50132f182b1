"""Output that appears whole or not at all."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import stat
from collections.abc import Iterator
from typing import BinaryIO

from pmuscan.errors import InputError
from pmuscan.fileio.files import cause_of


def staging_name(path: str) -> str:
    """A hidden, unused name beside `path`, so that a rename puts it in place."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.part")


def is_staging_name(name: str, path: str) -> bool:
    """Whether staging_name(path) could have given a file this name."""
    own = re.escape(os.path.basename(os.path.abspath(path))[:100])
    return re.fullmatch(rf"\.{own}\.[0-9a-f]{{12}}\.part", name) is not None


@contextlib.contextmanager
def undisturbed() -> Iterator[None]:
    """Holds back the signals that end a process, for a short step that must not be left half done."""
    earlier = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)


@contextlib.contextmanager
def atomic_file(path: str, *, overwrite: bool, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file to write, which takes the name `path` only if the block ends well.

    One that replaces another keeps its mode and, where that is allowed, its owner. A link stays, and leads to it.
    """
    if os.path.lexists(path):
        if not overwrite:
            raise InputError(path, "already exists; --force replaces it")
        if os.path.exists(path) and not os.path.isfile(path):
            raise InputError(path, "is not a regular file, so it is not replaced")
    target = os.path.realpath(path)
    staging = staging_name(target)
    try:
        old = os.stat(target) if os.path.lexists(target) else None
        with open(os.open(staging, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else mode), "wb") as output:
            if old:
                with contextlib.suppress(OSError):  # only root may give a file away
                    os.fchown(output.fileno(), old.st_uid, old.st_gid)
                os.fchmod(output.fileno(), stat.S_IMODE(old.st_mode))
            yield output
        os.replace(staging, target)
    except OSError as error:
        raise InputError(path, f"cannot be written: {cause_of(error)}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(staging)
