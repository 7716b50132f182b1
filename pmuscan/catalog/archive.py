"""The event tables of a tar archive, read in one pass and held in memory. Nothing is extracted by tar's own names."""

import importlib
import io
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Callable
from typing import Any

from pmuscan import limits
from pmuscan.catalog.table import is_table_file
from pmuscan.catalog.tableset import MAPFILE
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import COMPRESSIONS, is_safe_path

_KERNEL_TABLES = "/pmu-events/arch/"

Stream = io.RawIOBase | io.BufferedIOBase
Progress = Callable[[int, int | None], None]  # bytes so far, and in all where that is known


class Metered(io.RawIOBase):
    """A stream that counts the bytes read from it, and tells `progress`."""

    def __init__(self, stream: Stream, progress: Progress | None = None, size: int | None = None) -> None:
        self._stream = stream
        self._progress = progress
        self._size = size
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer)) or b""
        buffer[: len(data)] = data
        self.count += len(data)
        if self._progress:
            self._progress(self.count, self._size)
        return len(data)


def unpack_tables(stream: Stream, label: str) -> dict[str, bytes]:
    """Tables and mapfiles by path. Of a kernel's source, only pmu-events and the top Makefile's version lines."""
    buffered = io.BufferedReader(Metered(stream), 1 << 16)
    module = next((name for magic, name in COMPRESSIONS.items() if buffered.peek(8).startswith(magic)), None)
    # tarfile's own decompression would not notice an archive that is cut short.
    plain = Metered(importlib.import_module(module).open(buffered) if module else buffered)
    try:
        with tarfile.open(fileobj=plain, mode="r|", bufsize=1 << 16) as tar:
            contents = _collect(tar, label)
            while plain.read(1 << 20):
                pass
            if plain.count < tar.offset + tarfile.BLOCKSIZE:
                raise EOFError("it ends early")
    except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error, OSError, ValueError) as error:
        raise CatalogError(label, f"not a whole tar archive: {error}") from None
    return contents


def _collect(tar: tarfile.TarFile, label: str) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    links: dict[str, str] = {}
    makefile: dict[str, bytes] = {}
    size, is_kernel = 0, False
    while member := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]  # or it keeps all 90,000 of a kernel's
        name = posixpath.normpath(member.name)
        if name != "." and not is_safe_path(name):
            raise CatalogError(label, f"the member '{member.name}' would land outside the archive's folder")
        base, in_tables = name.rpartition("/")[2], _KERNEL_TABLES in f"/{name}"
        if base == "Makefile" and name.count("/") <= 1 and member.isfile():
            makefile = {"Makefile": _read(tar, member, 512)}
        if member.isdir() or base.startswith(".") or not (base == MAPFILE or is_table_file(base)):
            continue
        if in_tables and not is_kernel:  # so what came before was the kernel's other JSON and YAML
            is_kernel, files, links, size = True, {}, {}, 0
        if is_kernel and not in_tables:
            continue
        if member.issym() or member.islnk():
            start = posixpath.dirname(name) if member.issym() else ""
            links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
        elif member.size > limits.DOCUMENT_BYTES:
            raise CatalogError(label, f"{name} is larger than the limit of {limits.DOCUMENT_BYTES >> 20} MiB")
        elif member.isfile():
            files[name] = _read(tar, member, member.size)
            _check_size(label, size := size + member.size, len(files))
    files |= {name: _follow(name, links, files, label) for name in links}
    _check_size(label, sum(map(len, files.values())), len(files))
    return files | makefile


def _read(tar: tarfile.TarFile, member: tarfile.TarInfo, size: int) -> bytes:
    stream = tar.extractfile(member)
    return stream.read(size) if stream else b""


def _check_size(label: str, size: int, count: int) -> None:
    if size > limits.ARCHIVE_BYTES or count > limits.ARCHIVE_FILES:
        limit = f"{limits.ARCHIVE_BYTES >> 20} MiB or {limits.ARCHIVE_FILES} files"
        raise CatalogError(label, f"its tables are past the limit of {limit}")


def _follow(name: str, links: dict[str, str], files: dict[str, bytes], label: str) -> bytes:
    target = name
    for _ in range(limits.NESTING):
        target = links.get(target, target)
    if target not in files:
        raise CatalogError(label, f"the link {name} leads to no table inside the archive")
    return files[target]
