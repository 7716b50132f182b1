"""A whole perf.data that holds a machine's facts and no samples."""

from __future__ import annotations

import io
import os
from typing import Any

from pmuscan.abi.attr import SAMPLE_TID, SOFTWARE, Attr
from pmuscan.fileio.atomic import atomic_file
from pmuscan.perfdata import layout
from pmuscan.perfdata.document import header_document
from pmuscan.perfdata.featurebytes import feature_bytes, spe_record
from pmuscan.perfdata.header import read_header
from pmuscan.perfdata.layout import SECTION_BYTES, ByteOrder, Feature, pack
from pmuscan.sysfs.hardware import Scanned

_DUMMY = 9  # PERF_COUNT_SW_DUMMY
_BIG_ENDIAN_32 = ("ppc", "s390", "sparc")


def machine_bytes(machine: Scanned) -> bytes:
    """What `meta write` writes: file mode, in the machine's byte order. The same machine gives the same bytes."""
    order = machine.hardware.byte_order
    sections = dict(sorted((blank_hostname(order) | feature_bytes(machine)).items()))
    attrs = _dummy_attr(order) + pack(order, "QQ", layout.FILE_HEADER_BYTES, 0)
    # perf ignores the features of a file that has no record.
    data = (spe_record(machine) or b"") + layout.pack_record(order, layout.FINISHED_ROUND)
    data_offset = layout.FILE_HEADER_BYTES + len(attrs)
    parts = [
        layout.MAGIC if order == "little" else layout.MAGIC[::-1],
        pack(order, "QQ", layout.FILE_HEADER_BYTES, len(attrs)),
        pack(order, "QQ", layout.FILE_HEADER_BYTES, len(attrs)),
        pack(order, "QQ16x", data_offset, len(data)),
        layout.pack_bitmap(order, 4 if machine.hardware.arch in _BIG_ENDIAN_32 else 8, sections),
        attrs,
        data,
    ]
    offset = data_offset + len(data) + SECTION_BYTES * len(sections)
    for section in sections.values():
        parts.append(pack(order, "QQ", offset, len(section)))
        offset += len(section)
    return b"".join([*parts, *sections.values()])


def machine_document(machine: Scanned) -> dict[str, Any]:
    """What `meta show --json` prints for the file that `meta write` writes."""
    return header_document(read_header(io.BytesIO(machine_bytes(machine))))


def write_machine(machine: Scanned, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """The file appears whole or not at all."""
    data = machine_bytes(machine)
    with atomic_file(os.fspath(path), overwrite=overwrite) as output:
        output.write(data)


def blank_hostname(order: ByteOrder) -> dict[Feature, bytes]:
    """A perf of the other byte order finds the bitmap's word size by this bit, and without it drops every feature."""
    return {Feature.HOSTNAME: layout.pack_string(order, "")}


def _dummy_attr(order: ByteOrder) -> bytes:
    """perf needs an event, and every version reads the smallest attr.

    Without these flags, perf report warns of missing kernel maps, and perf script fails on the SPE record.
    """
    return bytes(
        Attr(SOFTWARE, _DUMMY, sample_type=SAMPLE_TID, exclude_kernel=True, sample_id_all=True, byte_order=order)
    )
