"""Format fields (Documentation/ABI/testing/sysfs-bus-event_source-devices-format)."""

import functools
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from pmuscan.abi.cpulist import runs
from pmuscan.abi.terms import WORDS


class Format(NamedTuple):
    """Where a term's value goes. The value fills the bits of `mask` from the lowest up."""

    text: str
    word: int  # 0 for config, 1 for config1, ...
    mask: int
    spans: tuple[tuple[int, int], ...]  # lowest bit and width of each stretch

    @property
    def width(self) -> int:
        return self.mask.bit_count()

    @property
    def maximum(self) -> int:
        return (1 << self.width) - 1

    def pack(self, value: int) -> int:
        """The bits of the config word for this value. A value that does not fit raises ValueError."""
        bits, rest = 0, value
        for low, width in self.spans:
            bits |= (rest & (1 << width) - 1) << low
            rest >>= width
        if rest:
            raise ValueError(f"{value:#x} does not fit in {self.width} bits")
        return bits

    def unpack(self, word: int) -> int:
        value = 0
        for low, width in reversed(self.spans):
            value = value << width | word >> low & (1 << width) - 1
        return value


@functools.lru_cache(maxsize=1024)
def parse_format(text: str) -> Format:
    word, _, ranges = text.replace(" ", "").partition(":")
    ends = [span.split("-") for span in ranges.split(",")]
    if not word.startswith("config") or not all(len(pair) < 3 and all(map(str.isdecimal, pair)) for pair in ends):
        raise ValueError(f"expected a format such as config:0-7,32-35, not '{text[:40]}'")
    if word not in WORDS:
        raise ValueError(f"{word[:40]} is not one of the config words {WORDS[0]} to {WORDS[-1]}")
    mask = 0
    for pair in ends:
        first, last = int(pair[0]), int(pair[-1])
        if not first <= last < 64:
            raise ValueError(f"bits {'-'.join(pair)} are not a range within 0-63")
        mask |= (2 << last) - (1 << first)
    stretches = runs(bit for bit in range(64) if mask >> bit & 1) if len(ends) > 1 else [(first, last)]
    return Format(text, WORDS.index(word), mask, tuple((low, high - low + 1) for low, high in stretches))


WHOLE_WORDS = {word: Format(f"{word}:0-63", index, (1 << 64) - 1, ((0, 64),)) for index, word in enumerate(WORDS)}


def covering_fields(fields: Mapping[str, Format], bits: Sequence[int], own: Container[str]) -> dict[str, Format]:
    """Fields that hold all the bits of the five words. Where fields overlap, an event's `own` come first."""
    left, chosen = list(bits), {}

    def merit(name: str) -> tuple[bool, int, int]:
        return name in own, (bits[fields[name].word] & fields[name].mask).bit_count(), fields[name].width

    for name in sorted(fields, key=merit, reverse=True):
        if left[(field := fields[name]).word] & field.mask:
            chosen[name] = field
            left[field.word] &= ~field.mask
    return chosen | {word: WHOLE_WORDS[word] for word, rest in zip(WORDS, left, strict=True) if rest}
