"""The JSON documents of the commands, which the service shares, and here the forms of value that they have in common.

Their types are also the service's OpenAPI schemas. `Annotated[T, Note(...)]` adds JSON Schema keywords to a type, and
`Annotated[Document, Record, (key, type), ...]` is the document of that NamedTuple, with these keys added or changed.
"""

from typing import Annotated, Any, NamedTuple

from pmuscan.abi.cpulist import format_cpus


class Note(NamedTuple):
    """JSON Schema keywords for a type."""

    description: str = ""
    pattern: str = ""
    format: str = ""


Document = dict[str, Any]
Hex = Annotated[str, Note("A 64-bit word.", pattern="^0x[0-9a-f]+$")]
CpuList = Annotated[str, Note("As the kernel writes it: 0-3,8.")]
Wide = Annotated[int, Note(format="int64")]


def cpu_list(cpus: tuple[int, ...] | None) -> CpuList | None:
    return None if cpus is None else format_cpus(cpus)


def record_document(record: Any, /, **changes: object) -> Document:
    """A NamedTuple, and those inside it, by the names of their fields, with these keys added or changed."""
    return {key: _plain(value) for key, value in (record._asdict() | changes).items()}


def _plain(value: object) -> object:
    if hasattr(value, "_fields"):
        return record_document(value)
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
