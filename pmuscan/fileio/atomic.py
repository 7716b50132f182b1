"""Output that appears whole or not at all, and that destroys no input."""

import contextlib
import os
import signal
import stat
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from pmuscan.errors import InputError
from pmuscan.fileio.files import YAML_SUFFIXES, cause_of


def staging_name(path: str) -> str:
    """A hidden, unused name beside `path`, so that a rename puts it in place."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(folder, f".{name[:100]}.{os.urandom(6).hex()}.part")


def abandoned(path: str) -> list[str]:
    """What is there under a name that staging_name(path) could have given."""
    import glob

    return glob.glob(glob.escape(staging_name(path).rsplit(".", 2)[0]) + f".{'[0-9a-f]' * 12}.part")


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
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))
