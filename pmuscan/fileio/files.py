"""One small read-only interface over a folder on disk and over files held in memory."""

import contextlib
import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping

from pmuscan import limits
from pmuscan.errors import InputError

YAML_SUFFIXES = (".yaml", ".yml")
COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", b"BZh": "bz2"}
_UNSAFE_PARTS = frozenset(("", ".", ".."))


class Files:
    """Paths are relative and use '/'. What is absent reads as None or empty; what is unreadable raises OSError."""

    label = ""

    def head(self, path: str, size: int) -> bytes | None:
        """At most `size` bytes from the start of a file."""
        raise NotImplementedError

    def names(self, path: str) -> list[str]:
        """The names in a folder, in no order."""
        raise NotImplementedError

    def is_dir(self, path: str) -> bool:
        raise NotImplementedError

    def where(self, path: str) -> str:
        """How a message names this path."""
        return f"{self.label}:{path}" if path else self.label

    def link_target(self, path: str) -> str | None:
        return None

    def read(self, path: str, limit: int) -> bytes | None:
        data = self.head(path, limit + 1)
        return data and _within(limit, data)

    def walk(self, path: str = "", depth: int = 0) -> Iterator[str]:
        """Every file below a folder, sorted, passing over hidden names and links to folders."""
        if depth > limits.NESTING:
            raise OSError(errno.ELOOP, f"folders are nested deeper than the limit of {limits.NESTING}")
        for name in sorted(self.names(path)):
            child = join(path, name)
            if name.startswith("."):
                continue
            if not self.is_dir(child):
                yield child
            elif self.link_target(child) is None:
                yield from self.walk(child, depth + 1)


class DiskFiles(Files):
    """A folder. With `mount`, the folder stands at that path, and nothing exists outside it."""

    def __init__(self, folder: str, mount: str = "", label: str = "") -> None:
        self.label = label  # for messages, in place of a folder that is soon gone
        self.folder = folder
        self._base = os.path.join(os.path.abspath(folder), "")
        self.mount = mount + "/" if mount else ""

    def _real(self, path: str) -> str:
        if not self.mount:
            return self._base + path
        # The empty path exists nowhere, so every call reports "absent".
        return self._base + path[len(self.mount) :] if (path + "/").startswith(self.mount) else ""

    def head(self, path: str, size: int) -> bytes | None:
        try:
            return read_head(self._real(path) if self.mount else self._base + path, size)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, path: str) -> list[str]:
        try:
            return os.listdir(self._real(path))
        except FileNotFoundError:
            return []

    def is_dir(self, path: str) -> bool:
        return os.path.isdir(self._real(path))

    def link_target(self, path: str) -> str | None:
        try:
            return os.readlink(self._real(path))
        except OSError:
            return None

    def where(self, path: str) -> str:
        if self.label:
            return super().where(path)
        inside = path[len(self.mount) :] if (path + "/").startswith(self.mount) else path
        return os.path.join(self.folder, inside) if inside else self.folder or "."


class MemoryFiles(Files):
    """Files by path. A path that ends in '/' is a folder, which may be empty."""

    def __init__(self, label: str, contents: Mapping[str, bytes]) -> None:
        self.label = label
        self._contents = contents
        self._folders: dict[str, set[str]] = {"": set()}
        for path in contents:
            while path:
                parent, _, name = path.rpartition("/")
                known = parent in self._folders
                children = self._folders.setdefault(parent, set())
                if name:
                    children.add(name)
                path = "" if known else parent

    def head(self, path: str, size: int) -> bytes | None:
        if path in self._folders:
            raise OSError(errno.EISDIR, "not a regular file")
        data = self._contents.get(path)
        return None if data is None else data[:size]

    def names(self, path: str) -> list[str]:
        return list(self._folders.get(path, ()))

    def is_dir(self, path: str) -> bool:
        return path in self._folders


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def is_safe_path(path: str) -> bool:
    """Whether a relative path stays inside whatever folder it is joined to."""
    return "\0" not in path and _UNSAFE_PARTS.isdisjoint(path.split("/"))


def read_head(path: str, size: int) -> bytes:
    """The start of a regular file. A FIFO or a device is refused, not waited for."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except ValueError:
        raise OSError(errno.EINVAL, "not a possible path") from None
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        step = status.st_size + 4096
        data = os.read(descriptor, step if step < size else size)
        # A short read is the end, except in /proc, whose files claim no size and come in pieces.
        if status.st_size and len(data) < step:
            return data
        chunks = [data]
        while chunks[-1] and (size := size - len(chunks[-1])):
            chunks.append(os.read(descriptor, min(size, 1 << 16)))
        return b"".join(chunks)
    finally:
        os.close(descriptor)


def read_file(path: str, limit: int) -> bytes:
    return _within(limit, read_head(path, limit + 1))


def _within(limit: int, data: bytes) -> bytes:
    if len(data) > limit:
        raise OSError(errno.EFBIG, f"larger than the limit of {limit >> 20} MiB")
    return data


def is_archive(head: bytes) -> bool:
    return head.startswith(tuple(COMPRESSIONS)) or head[257:262] == b"ustar"


def decode_text(data: bytes, path: str, error: type[InputError]) -> str:
    """UTF-8, or UTF-16 or -32 as Windows tools write them."""
    if data.isascii() and b"\0" not in data:  # most files, for which json need not be imported
        return data.decode()
    import json

    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        raise error(path, f"not {encoding.upper().removesuffix('-SIG')} text; save it as UTF-8", line) from None


def cause_of(error: OSError) -> str:
    text = error.strerror or str(error)
    return text[:1].lower() + text[1:]


@contextlib.contextmanager
def blaming(path: str, error: Callable[[str, str], InputError] = InputError, start: str = "") -> Iterator[None]:
    """An OSError in the block becomes an error about this path."""
    try:
        yield
    except OSError as problem:
        raise error(path, start + cause_of(problem)) from None
