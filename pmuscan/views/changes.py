"""The document of `diff`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from pmuscan.testing.differences import Change
from pmuscan.views.forms import Document

ChangeDocument = Annotated[Document, Change]


def diff_document(changes: Iterable[Change]) -> list[ChangeDocument]:
    return [change._asdict() for change in changes]
