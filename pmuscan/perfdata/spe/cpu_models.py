"""Arm CPUs by MIDR, with the encoding of their SPE data source. A new CPU is one row.

The part numbers are those of Linux's arch/arm64/include/asm/cputype.h; the encodings are those that perf 7.3 applies.
"""

from __future__ import annotations

from typing import NamedTuple

from pmuscan.perfdata.spe.memory_levels import AMPEREONE, COMMON, HISILICON, Encoding

_ARCHITECTURE = 0xF  # in the MIDR of every 64-bit CPU


class CpuModel(NamedTuple):
    implementer: int
    part: int
    name: str
    encoding: Encoding | None = None
    first: tuple[int, int] = (0, 0)  # variant and revision: r1p2 is (1, 2)
    last: tuple[int, int] = (15, 15)

    def covers(self, midr: int) -> bool:
        model = midr >> 24 & 0xFF, midr >> 16 & 0xF, midr >> 4 & 0xFFF
        release = midr >> 20 & 0xF, midr & 0xF
        return model == (self.implementer, _ARCHITECTURE, self.part) and self.first <= release <= self.last


CPU_MODELS = (
    CpuModel(0x41, 0xD03, "Cortex-A53"),
    CpuModel(0x41, 0xD04, "Cortex-A35"),
    CpuModel(0x41, 0xD05, "Cortex-A55"),
    CpuModel(0x41, 0xD07, "Cortex-A57"),
    CpuModel(0x41, 0xD08, "Cortex-A72"),
    CpuModel(0x41, 0xD09, "Cortex-A73"),
    CpuModel(0x41, 0xD0A, "Cortex-A75"),
    CpuModel(0x41, 0xD0B, "Cortex-A76"),
    CpuModel(0x41, 0xD0C, "Neoverse N1", COMMON),
    CpuModel(0x41, 0xD0D, "Cortex-A77"),
    CpuModel(0x41, 0xD0E, "Cortex-A76AE"),
    CpuModel(0x41, 0xD40, "Neoverse V1", COMMON),
    CpuModel(0x41, 0xD41, "Cortex-A78"),
    CpuModel(0x41, 0xD42, "Cortex-A78AE"),
    CpuModel(0x41, 0xD44, "Cortex-X1", COMMON),
    CpuModel(0x41, 0xD46, "Cortex-A510"),
    CpuModel(0x41, 0xD47, "Cortex-A710"),
    CpuModel(0x41, 0xD48, "Cortex-X2"),
    CpuModel(0x41, 0xD49, "Neoverse N2", COMMON),
    CpuModel(0x41, 0xD4B, "Cortex-A78C", COMMON),
    CpuModel(0x41, 0xD4C, "Cortex-X1C", COMMON),
    CpuModel(0x41, 0xD4D, "Cortex-A715", COMMON),
    CpuModel(0x41, 0xD4E, "Cortex-X3", COMMON),
    CpuModel(0x41, 0xD4F, "Neoverse V2", COMMON),
    CpuModel(0x41, 0xD80, "Cortex-A520"),
    CpuModel(0x41, 0xD81, "Cortex-A720", COMMON),
    CpuModel(0x41, 0xD82, "Cortex-X4", COMMON),
    CpuModel(0x41, 0xD83, "Neoverse V3AE"),
    CpuModel(0x41, 0xD84, "Neoverse V3", COMMON),
    CpuModel(0x41, 0xD85, "Cortex-X925", COMMON),
    CpuModel(0x41, 0xD87, "Cortex-A725", COMMON),
    CpuModel(0x41, 0xD89, "Cortex-A720AE", COMMON),
    CpuModel(0x41, 0xD8E, "Neoverse N3"),
    CpuModel(0x43, 0x0A1, "ThunderX"),
    CpuModel(0x43, 0x0AF, "ThunderX2"),
    CpuModel(0x46, 0x001, "A64FX"),
    CpuModel(0x48, 0xD01, "HiSilicon TSV110"),
    CpuModel(0x48, 0xD02, "HiSilicon HIP09"),
    CpuModel(0x48, 0xD06, "HiSilicon HIP12", HISILICON),
    CpuModel(0x4E, 0x003, "NVIDIA Denver"),
    CpuModel(0x4E, 0x004, "NVIDIA Carmel"),
    CpuModel(0x4E, 0x010, "NVIDIA Olympus", COMMON),
    CpuModel(0x51, 0x001, "Oryon X1"),
    CpuModel(0x51, 0xC00, "Qualcomm Falkor"),
    CpuModel(0x6D, 0xD49, "Azure Cobalt 100"),
    CpuModel(0xC0, 0xAC3, "AmpereOne"),
    CpuModel(0xC0, 0xAC4, "AmpereOne 1A", AMPEREONE),
)


def cpu_model(midr: int) -> CpuModel | None:
    return next((model for model in CPU_MODELS if model.covers(midr)), None)


def cpu_name(midr: int) -> str | None:
    model = cpu_model(midr)
    return model.name if model else None
