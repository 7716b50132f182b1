"""struct perf_event_attr, as in include/uapi/linux/perf_event.h."""

from __future__ import annotations

import struct

from pmuscan.light import Literal, NamedTuple

HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW, BREAKPOINT = range(6)
SAMPLE_TIME, SAMPLE_CALLCHAIN, SAMPLE_READ, SAMPLE_BRANCH_STACK, SAMPLE_AUX = 1 << 2, 1 << 5, 1 << 4, 1 << 11, 1 << 20

_ABI_SIZES = (64, 72, 80, 96, 104, 112, 120, 128, 136, 144)
# Offset and struct code.
_FIELDS = {
    "type": (0, "I"), "config": (8, "Q"), "sample_type": (24, "Q"), "bp_type": (52, "I"), "config1": (56, "Q"),
    "config2": (64, "Q"), "branch_sample_type": (72, "Q"), "sample_max_stack": (108, "H"),
    "aux_sample_size": (112, "I"), "config3": (128, "Q"), "config4": (136, "Q"),
}  # fmt: skip
# Offset, bits and struct code of the word that holds them; then each bit field's position and width.
_BIT_FIELDS = {
    (40, 64, "Q"): {
        "disabled": (0, 1), "inherit": (1, 1), "pinned": (2, 1), "exclusive": (3, 1), "exclude_user": (4, 1),
        "exclude_kernel": (5, 1), "exclude_hv": (6, 1), "exclude_idle": (7, 1), "freq": (10, 1),
        "precise_ip": (15, 2), "exclude_host": (19, 1), "exclude_guest": (20, 1), "write_backward": (27, 1),
        "aux_output": (31, 1),
    },
    (116, 32, "I"): {"aux_start_paused": (0, 1), "aux_pause": (1, 1), "aux_resume": (2, 1)},
}  # fmt: skip


class Attr(NamedTuple):
    """`bytes(attr)` is ready for perf_event_open. Use the fields by name; their order may change."""

    type: int
    config: int = 0
    config1: int = 0
    config2: int = 0
    config3: int = 0
    config4: int = 0
    byte_order: Literal["little", "big"] = "little"
    bp_type: int = 0
    sample_period: int = 0
    sample_freq: int = 0
    sample_type: int = 0
    branch_sample_type: int = 0
    sample_max_stack: int = 0
    aux_sample_size: int = 0
    precise_ip: int = 0
    disabled: bool = False
    inherit: bool = False
    pinned: bool = False
    exclusive: bool = False
    exclude_user: bool = False
    exclude_kernel: bool = False
    exclude_hv: bool = False
    exclude_idle: bool = False
    exclude_host: bool = False
    exclude_guest: bool = False
    write_backward: bool = False
    aux_output: bool = False
    aux_start_paused: bool = False
    aux_pause: bool = False
    aux_resume: bool = False

    @property
    def freq(self) -> bool:
        return self.sample_freq != 0

    @property
    def words(self) -> tuple[int, int, int, int, int]:
        return self.config, self.config1, self.config2, self.config3, self.config4

    def __bytes__(self) -> bytes:
        """At the smallest ABI size that holds it, which the oldest kernel that can count it accepts."""
        big = self.byte_order == "big"
        order = ">" if big else "<"
        data = bytearray(_ABI_SIZES[-1])
        for name, (offset, code) in _FIELDS.items():
            struct.pack_into(order + code, data, offset, getattr(self, name))
        struct.pack_into(order + "Q", data, 16, self.sample_freq or self.sample_period)
        for (offset, bits, code), fields in _BIT_FIELDS.items():
            word = 0
            for name, (position, width) in fields.items():
                value = getattr(self, name)
                if value >> width:
                    raise ValueError(f"{name}={value} does not fit in {width} bits")
                # A big-endian compiler fills bit fields from the top.
                word |= value << (bits - position - width if big else position)
            struct.pack_into(order + code, data, offset, word)
        used = len(data.rstrip(b"\0"))
        size = next(size for size in _ABI_SIZES if size >= used)
        struct.pack_into(order + "I", data, 4, size)
        return bytes(data[:size])


def selection_of(data: bytes, byte_order: Literal["little", "big"]) -> Attr:
    """The type and config words of a packed attr. Raises ValueError if it is none."""
    size = int.from_bytes(data[4:8], byte_order) or _ABI_SIZES[0]
    if not _ABI_SIZES[0] <= size <= len(data):
        raise ValueError(f"not a {byte_order}-endian perf_event_attr: it has {len(data)} bytes and says it has {size}")
    whole, order = data[:size].ljust(_ABI_SIZES[-1], b"\0"), ">" if byte_order == "big" else "<"
    values = {name: struct.unpack_from(order + code, whole, offset)[0] for name, (offset, code) in _FIELDS.items()}
    return Attr(byte_order=byte_order, **values)
