"""What `doctor` reports."""

from __future__ import annotations

from typing import Literal, NamedTuple

NO_REMEDY = "none needed"


class Finding(NamedTuple):
    """Use the fields by name; their order may change."""

    check: str  # a stable key, such as "paranoid"
    status: Literal["ok", "note", "warning", "error"]
    cause: str
    remedy: str = NO_REMEDY
    spec: str | None = None
    errno: str | None = None
    events: tuple[str, ...] = ()  # the specs that a summary stands for
