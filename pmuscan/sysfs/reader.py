"""Reads a machine's small text files. A bad file costs one warning, and reads as absent."""

from collections.abc import Callable
from typing import TypeVar

from pmuscan import limits
from pmuscan.fileio.files import Files, cause_of

Value = TypeVar("Value")


class Reader:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.warnings: dict[str, None] = {}  # an ordered set
        self.bad_files: dict[str, str] = {}  # the cause, by path

    def warn(self, message: str) -> None:
        self.warnings[message] = None

    def complain(self, path: str, cause: str) -> None:
        self.bad_files.setdefault(path, cause)
        self.warn(f"{self.files.where(path)}: {cause}")

    def text(self, path: str, limit: int = limits.SYSFS_FILE_BYTES) -> str | None:
        try:
            data = self.files.read(path, limit)
            # Captured trees pad files with NULs, and edited ones gain a BOM.
            return None if data is None else data.decode().strip("\0\ufeff \t\r\n")
        except OSError as error:
            self.complain(path, cause_of(error))
        except UnicodeDecodeError:
            self.complain(path, "not UTF-8 text")
        return None

    def value(self, path: str, parse: Callable[[str], Value]) -> Value | None:
        text = self.text(path)
        try:
            return None if text is None else parse(text)
        except ValueError as error:
            self.complain(path, str(error))
            return None

    def names(self, path: str) -> list[str]:
        try:
            return self.files.names(path)
        except OSError as error:
            self.complain(path, cause_of(error))
            return []
