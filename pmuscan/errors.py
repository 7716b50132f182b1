"""The exceptions that pmuscan raises on purpose."""

from collections.abc import Iterable
from typing import Literal

from pmuscan.wording import did_you_mean

RefusalKind = Literal["invalid", "unknown-event", "no-core-pmu", "missing-parameters", "no-tracefs"]


class PmuscanError(Exception):
    """The base of every error below. Its text names the input and the cause."""


class InputError(PmuscanError):
    """A file or folder that cannot be used."""

    def __init__(self, path: str, cause: str, line: int | None = None) -> None:
        super().__init__(path, cause, line)
        self.path = path
        self.cause = cause
        self.line = line

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.cause}" if self.line else f"{self.path}: {self.cause}"


class RootError(InputError):
    """A machine (folder, snapshot, YAML file or preset) that cannot be used."""


class CatalogError(InputError):
    """An event table that cannot be used."""


class SpecError(PmuscanError):
    """An event spec that is refused. `column` counts from 1."""

    def __init__(
        self, spec: str, column: int, cause: str, suggestions: Iterable[str] = (), kind: RefusalKind = "invalid"
    ) -> None:
        self.kind = kind
        self.spec = spec
        self.column = column
        self.cause = cause
        self.suggestions = tuple(suggestions)
        super().__init__(spec, column, cause, self.suggestions, kind)

    def __str__(self) -> str:
        shown = self.spec if len(self.spec) <= 200 else self.spec[:200] + "..."
        return f"'{shown}', column {self.column}: {self.cause}{did_you_mean(self.suggestions)}"


class CountError(PmuscanError):
    """Events that cannot be counted here. `errno` is the name of the kernel's refusal, if there was one."""

    def __init__(self, cause: str, remedy: str = "", errno: str | None = None) -> None:
        super().__init__(cause, remedy, errno)
        self.cause = cause
        self.remedy = remedy
        self.errno = errno

    def __str__(self) -> str:
        return f"{self.cause}. Remedy: {self.remedy}" if self.remedy else self.cause
