"""What each value of an SPE data source packet means for a load, in each vendor's encoding.

The bits are those of `union perf_mem_data_src` in include/uapi/linux/perf_event.h, set as perf 7.3 reports them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

OPERATIONS = {"load": 0x2, "store": 0x4}

# The kernel has an old field of level flags and a newer level number, and perf fills both.
_FLAGS, _NUMBER = 5, 33
_HIT = 0x2 << _FLAGS
_NO_LEVEL = 0x1 << _FLAGS | 0xF << _NUMBER
_L1 = _HIT | 0x8 << _FLAGS | 0x1 << _NUMBER
_L2 = _HIT | 0x20 << _FLAGS | 0x2 << _NUMBER
_L3 = _HIT | 0x40 << _FLAGS | 0x3 << _NUMBER
_L3_ONE_HOP = _HIT | 0x400 << _FLAGS | 0x3 << _NUMBER
_CACHE_TWO_HOPS = 0x800 << _FLAGS | 0xB << _NUMBER
_RAM = _HIT | 0x80 << _FLAGS | 0xD << _NUMBER
_RAM_ONE_HOP = _HIT | 0x100 << _FLAGS | 0xD << _NUMBER
_IO = _HIT | 0x1000 << _FLAGS | 0xA << _NUMBER

_SNOOP_UNKNOWN, _NO_SNOOP, _SNOOP_HIT, _SNOOP_MODIFIED = (flag << 19 for flag in (0x1, 0x2, 0x4, 0x10))
_REMOTE = 1 << 37
_PEER = 0x2 << 38


class Level(NamedTuple):
    bits: int
    text: str


class Encoding(NamedTuple):
    name: str
    loads: Mapping[int, Level]


NOT_AVAILABLE = Level(_NO_LEVEL | _SNOOP_UNKNOWN, "not available")

_OWN_L1 = Level(_L1 | _NO_SNOOP, "L1 hit")
_OWN_L2 = Level(_L2 | _NO_SNOOP, "L2 hit")
_PEER_CORE = Level(_L2 | _PEER | _SNOOP_UNKNOWN, "L2 hit, peer core")
_SYSTEM_CACHE = Level(_L3 | _SNOOP_HIT, "L3 hit, system cache")
_OTHER_CHIP = Level(_NO_LEVEL | _REMOTE | _PEER | _SNOOP_UNKNOWN, "remote socket, level unknown")
_LOCAL_RAM = Level(_RAM | _NO_SNOOP, "RAM hit")

COMMON = Encoding(
    "common Arm",
    {
        0x0: _OWN_L1,
        0x8: _OWN_L2,
        0x9: _PEER_CORE,
        0xA: Level(_L3 | _PEER | _SNOOP_UNKNOWN, "L3 hit, local cluster"),
        0xB: _SYSTEM_CACHE,
        0xC: Level(_L3 | _PEER | _SNOOP_UNKNOWN, "L3 hit, peer cluster"),
        0xD: _OTHER_CHIP,
        0xE: _LOCAL_RAM,
    },
)

AMPEREONE = Encoding(
    "AmpereOne",
    {0x0: _PEER_CORE, 0x3: _SYSTEM_CACHE, 0x5: _OTHER_CHIP, 0x7: _LOCAL_RAM, 0x8: _OWN_L1, 0x9: _OWN_L2},
)

HISILICON = Encoding(
    "HiSilicon",
    {
        0: _PEER_CORE,
        1: Level(_L2 | _PEER | _SNOOP_MODIFIED, "L2 hit, peer core, modified"),
        2: Level(_L3 | _SNOOP_HIT, "L3 hit"),
        3: Level(_L3 | _SNOOP_MODIFIED, "L3 hit, modified"),
        4: Level(_L3_ONE_HOP | _PEER | _SNOOP_UNKNOWN, "L3 hit, peer cluster"),
        5: Level(_L3_ONE_HOP | _PEER | _SNOOP_MODIFIED, "L3 hit, peer cluster, modified"),
        6: Level(_CACHE_TWO_HOPS | _REMOTE | _PEER | _SNOOP_UNKNOWN, "remote socket's cache"),
        7: Level(_CACHE_TWO_HOPS | _REMOTE | _PEER | _SNOOP_MODIFIED, "remote socket's cache, modified"),
        8: _LOCAL_RAM,
        9: Level(_RAM_ONE_HOP | _REMOTE | _SNOOP_UNKNOWN, "RAM hit, remote socket"),
        13: Level(_IO | _NO_SNOOP, "I/O hit"),
        16: _OWN_L2,
        17: Level(_L2 | _SNOOP_MODIFIED, "L2 hit, modified"),
        18: _OWN_L1,
    },
)
