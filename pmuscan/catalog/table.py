"""A table: the files that are loaded together for one CPU or one SoC. It is read on first use."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pmuscan import limits
from pmuscan.catalog import cache
from pmuscan.catalog.entry import Contents
from pmuscan.errors import CatalogError
from pmuscan.fileio.files import YAML_SUFFIXES, Files, cause_of

if TYPE_CHECKING:
    from pmuscan.catalog.fields import Fields

Source = tuple[Files, str]  # a file, and the file source that it is in


def is_table_file(path: str) -> bool:
    lower = path.lower()
    return lower.endswith((".json", *YAML_SUFFIXES)) and not lower.endswith("metricgroups.json")


def read_source(files: Files, path: str) -> bytes:
    try:
        data = files.read(path, limits.DOCUMENT_BYTES)
    except OSError as error:
        raise CatalogError(files.where(path), cause_of(error)) from None
    if data is None:
        raise CatalogError(files.where(path), "no such file, or a link that leads nowhere")
    return data


class Table:
    """`standard` holds what ArchStdEvent can name; `unit` is for entries that have none."""

    def __init__(
        self, files: Files, name: str, paths: Sequence[str], standard: Sequence[Source] = (), unit: str = ""
    ) -> None:
        self.files = files
        self.name = name
        self.paths = paths
        self.standard = standard
        self.unit = unit

    @cached_property
    def contents(self) -> Contents:
        # Each file is dropped once it is summed, as fresh memory costs more than reading.
        contents = cache.load(self._cache_key(read_source(*source) for source in self._sources))
        if contents is None:
            texts = [read_source(*source) for source in self._sources]
            contents = self._compile(texts[: len(self.paths)], texts[len(self.paths) :])
            cache.save(self._cache_key(texts), contents)
        return contents

    @property
    def _sources(self) -> list[Source]:
        return [*((self.files, path) for path in self.paths), *self.standard]

    def _cache_key(self, texts: Iterable[bytes]) -> bytes:
        return cache.cache_key([self.paths, [path for _, path in self.standard], self.unit], texts)

    def may_define(self, name: str) -> bool:
        """A quick look at the bytes, to spare reading the tables that cannot hold a lower-case name."""
        needle = name.encode(errors="replace")
        whole_word = re.compile(re.escape(needle) + rb"(?![\w.\-])(?<![\w.\-]" + b"." * len(needle) + b")")
        texts = (read_source(self.files, path).lower().replace(b"\0", b"") for path in self.paths)
        return any(map(whole_word.search, texts))

    def _compile(self, texts: Sequence[bytes], standard_texts: Sequence[bytes]) -> Contents:
        from pmuscan.catalog.builtin import builtin_standard
        from pmuscan.catalog.dialects import NoTable, table_document
        from pmuscan.catalog.tablefile import read_table, standard_entries

        @functools.cache
        def standard() -> Mapping[str, Fields]:
            documents = []
            for (files, path), data in zip(self.standard, standard_texts, strict=True):
                with contextlib.suppress(NoTable):
                    documents.append(table_document(data, files.where(path)))
            return builtin_standard() | standard_entries(documents)

        contents, strangers = Contents(), []
        for path, data in zip(self.paths, texts, strict=True):
            try:
                read_table(contents, data, path, self.files.where(path), standard, self.unit)
            except NoTable as error:
                strangers.append(error)
                contents.passed_over.append(path)
                contents.warnings.append((path, "passed over, as it is no event table"))
        if strangers and len(strangers) == len(self.paths):
            raise CatalogError(strangers[0].path, strangers[0].cause, strangers[0].line)
        return contents
