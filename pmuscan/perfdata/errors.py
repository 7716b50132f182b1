"""What is wrong with a perf.data, and where."""

from __future__ import annotations

from pmuscan.errors import InputError


class PerfDataError(InputError):
    """A recording that cannot be used. `section` and `offset` are None where no one place is at fault."""

    def __init__(self, path: str, cause: str, section: str | None = None, offset: int | None = None) -> None:
        super().__init__(path, cause)
        self.args = (path, cause, section, offset)
        self.section = section
        self.offset = offset

    def __str__(self) -> str:
        if self.section is None or self.offset is None:
            return super().__str__()
        return f"{self.path}: {self.section}, offset {self.offset:#x}: {self.cause}"
