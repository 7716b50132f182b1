"""PAPI's presets, such as PAPI_L2_DCM. They are formulas of PAPI's own, so they lead to `search`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pmuscan.spec.event import Refusal

_PRESET_WORDS = {
    "tot": "", "cyc": "cycles", "ins": "instructions", "br": "branch", "msp": "mispredict", "tkn": "taken",
    "cn": "conditional", "ld": "load", "sr": "store", "stl": "stall", "res": "", "dm": "data miss",
    "im": "instruction miss", "tl": "miss", "ldm": "load miss", "stm": "store miss", "vec": "vector",
    "dp": "double", "sp": "single", "ops": "flops", "lst": "load store",
}  # fmt: skip
_CACHE_KINDS = {"d": "data", "i": "instruction", "t": ""}
_CACHE_RESULTS = {"m": "miss", "h": "hit", "a": "access", "r": "read", "w": "write"}


def preset_refusal(event: str) -> Refusal:
    words = " ".join(_preset_words(event.lower().split("_")[1:]))
    cause = f"{event} is a preset that PAPI derives from events; look for them with `pmuscan search {words or 'WORDS'}`"
    return Refusal(cause, kind="unknown-event")


def _preset_words(parts: list[str]) -> Iterator[str]:
    """PAPI_L2_DCM is l2 data miss."""
    for part in parts:
        if cache := re.fullmatch(r"([dit])c([mharw])", part):
            yield from filter(None, (_CACHE_KINDS[cache[1]], _CACHE_RESULTS[cache[2]]))
        elif word := _PRESET_WORDS.get(part, part):
            yield word
