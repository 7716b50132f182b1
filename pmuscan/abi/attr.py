"""struct perf_event_attr, as in include/uapi/linux/perf_event.h of Linux 7.3."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from pmuscan.abi import BREAKPOINT as BREAKPOINT
from pmuscan.abi import HARDWARE as HARDWARE
from pmuscan.abi import HW_CACHE as HW_CACHE
from pmuscan.abi import RAW as RAW
from pmuscan.abi import SOFTWARE as SOFTWARE
from pmuscan.abi import TRACEPOINT as TRACEPOINT

SAMPLE_TID, SAMPLE_TIME, SAMPLE_READ, SAMPLE_CALLCHAIN = 1 << 1, 1 << 2, 1 << 4, 1 << 5
SAMPLE_BRANCH_STACK, SAMPLE_AUX = 1 << 11, 1 << 20
BRANCH_HW_INDEX, BRANCH_COUNTERS = 1 << 17, 1 << 19
DUMMY = 9  # PERF_COUNT_SW_DUMMY
# What a spec's modifiers set.
FILTERS = ("exclude_user", "exclude_kernel", "exclude_hv", "exclude_idle", "exclude_host", "exclude_guest")
FLAGS = ("pinned", "exclusive", *FILTERS)
SIZES = (64, 72, 80, 96, 104, 112, 120, 128, 136, 144, 176)

ByteOrder = Literal["little", "big"]
Flag = Annotated[bool, 1]
U16 = Annotated[int, 16]
U32 = Annotated[int, 32]
U64 = Annotated[int, 64]


class _Fields(NamedTuple):
    """In the struct's order, each with its width in bits."""

    type: U32
    config: U64 = 0
    sample_period: U64 = 0
    sample_freq: U64 = 0
    sample_type: U64 = 0
    read_format: U64 = 0
    disabled: Flag = False
    inherit: Flag = False
    pinned: Flag = False
    exclusive: Flag = False
    exclude_user: Flag = False
    exclude_kernel: Flag = False
    exclude_hv: Flag = False
    exclude_idle: Flag = False
    mmap: Flag = False
    comm: Flag = False
    freq: Flag = False
    inherit_stat: Flag = False
    enable_on_exec: Flag = False
    task: Flag = False
    watermark: Flag = False
    precise_ip: Annotated[int, 2] = 0
    mmap_data: Flag = False
    sample_id_all: Flag = False
    exclude_host: Flag = False
    exclude_guest: Flag = False
    exclude_callchain_kernel: Flag = False
    exclude_callchain_user: Flag = False
    mmap2: Flag = False
    comm_exec: Flag = False
    use_clockid: Flag = False
    context_switch: Flag = False
    write_backward: Flag = False
    namespaces: Flag = False
    ksymbol: Flag = False
    bpf_event: Flag = False
    aux_output: Flag = False
    cgroup: Flag = False
    text_poke: Flag = False
    build_id: Flag = False
    inherit_thread: Flag = False
    remove_on_exec: Flag = False
    sigtrap: Flag = False
    defer_callchain: Flag = False
    defer_output: Flag = False
    wakeup_events: U32 = 0
    wakeup_watermark: U32 = 0
    bp_type: U32 = 0
    config1: U64 = 0
    config2: U64 = 0
    branch_sample_type: U64 = 0
    sample_regs_user: U64 = 0
    sample_stack_user: U32 = 0
    clockid: U32 = 0
    sample_regs_intr: U64 = 0
    aux_watermark: U32 = 0
    sample_max_stack: U16 = 0
    aux_sample_size: U32 = 0
    aux_start_paused: Flag = False
    aux_pause: Flag = False
    aux_resume: Flag = False
    sig_data: U64 = 0
    config3: U64 = 0
    config4: U64 = 0
    sample_simd_regs_enabled: U16 = 0
    sample_simd_pred_reg_qwords: U16 = 0
    sample_simd_vec_reg_qwords: U16 = 0
    sample_simd_pred_reg_intr: U32 = 0
    sample_simd_pred_reg_user: U32 = 0
    sample_simd_vec_reg_intr: U64 = 0
    sample_simd_vec_reg_user: U64 = 0
    byte_order: ByteOrder = "little"


# The byte offset of each field that does not follow the one before it: it is in a union, or comes after a gap.
_OFFSETS = {
    "config": 8, "sample_freq": 16, "wakeup_events": 48, "wakeup_watermark": 48, "aux_sample_size": 112,
    "sig_data": 120, "sample_simd_pred_reg_intr": 152,
}  # fmt: skip


@functools.cache
def _layout(order: ByteOrder) -> dict[str, tuple[int, int]]:
    """Each field's shift and width, with the struct as one number. Big-endian compilers fill it from the top."""
    fields, at = {}, 0
    for name in _Fields._fields[:-1]:
        at, (width,) = 8 * _OFFSETS[name] if name in _OFFSETS else at, _Fields.__annotations__[name].__metadata__
        fields[name] = at if order == "little" else 8 * SIZES[-1] - at - width, width
        at += width
    return fields


class Attr(_Fields):
    """`bytes(attr)` is ready for perf_event_open. Use the fields by name; their order may change."""

    __slots__ = ()

    @property
    def freq(self) -> bool:
        """A `sample_freq` implies it."""
        return super().freq or self.sample_freq != 0

    @property
    def words(self) -> tuple[int, int, int, int, int]:
        return self.config, self.config1, self.config2, self.config3, self.config4

    @property
    def pmu_type(self) -> int | None:
        """None for a generic event that leaves the choice of core PMU to the kernel."""
        return (self.config >> 32 or None) if self.type in (HARDWARE, HW_CACHE) else self.type

    def __repr__(self) -> str:
        shown = (f"{name}={value!r}" for name, value in self._asdict().items() if value or name == "type")
        return f"Attr({', '.join(shown)})"

    def __bytes__(self) -> bytes:
        """At the smallest ABI size that holds it, which the oldest kernel that can count it accepts."""
        values: dict[str, Any] = {name: value for name, value in zip(self._fields[:-1], self, strict=False) if value}
        if self.sample_freq:
            values |= {"freq": True, "sample_period": 0}
        if self.clockid < 0:  # the one signed field
            values["clockid"] += 1 << 32
        whole = 0
        for name, value in values.items():
            shift, width = _layout(self.byte_order)[name]
            if value >> width:
                raise ValueError(f"{name}={value} does not fit in {width} bits")
            whole |= value << shift
        data = whole.to_bytes(SIZES[-1], self.byte_order)
        used = len(data.rstrip(b"\0"))
        size = next(size for size in SIZES if size >= used)
        return data[:4] + size.to_bytes(4, self.byte_order) + data[8:size]


_ZEROS = Attr(0)[2:]


def attr_of(number: int, words: Sequence[int], order: ByteOrder) -> Attr:
    """An attr with just a type and the five config words."""
    config, config1, config2, config3, config4 = words
    if config1 or config2 or config3 or config4 or order != "little":
        return Attr(
            number, config, config1=config1, config2=config2, config3=config3, config4=config4, byte_order=order
        )
    return Attr._make((number, config, *_ZEROS))  # most events, in a third of the time


def stated_size(data: bytes, order: ByteOrder) -> int:
    """The `size` of a packed attr. The first ABI left it at 0."""
    return int.from_bytes(data[4:8], order) or SIZES[0]


def unpack_attr(data: bytes, order: ByteOrder) -> Attr:
    """Fields past the attr's stated size, or past the data, are 0."""
    whole = int.from_bytes(data[: min(stated_size(data, order), SIZES[-1])].ljust(SIZES[-1], b"\0"), order)
    values = {name: whole >> shift & (1 << width) - 1 for name, (shift, width) in _layout(order).items()}
    values["sample_period" if values["freq"] else "sample_freq"] = 0
    values["wakeup_events" if values["watermark"] else "wakeup_watermark"] = 0
    values["freq"] &= not values["sample_freq"]
    return Attr._make([*values.values(), order])
