"""The CPU models of all but Arm, a row each: what Linux 7.3's core driver knows of them (arch/x86/events, ...)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Core(NamedTuple):
    """One type of core. A code is umask << 8 | event; as a key, an event alone stands for all of its umasks."""

    parts: str  # of sysfs.yaml, which make up its PMU's folder; later ones win
    limits: Mapping[int, int] = {}  # by code, the mask of general counters, where it is narrower than the tables'
    extra_registers: Mapping[int, int] = {}  # by code, the bits of config1 that its register has
    shortest_periods: Mapping[int | None, int] = {}  # by code; None is for any other
    shortest_periods_since: tuple[int, int] = (0, 0)
    shortest_ppp_period: int = 0
    divides_counters: bool = False  # its two threads have half of eight counters each
    leaks: bool = False  # a memory event corrupts the other thread's counts, so the driver then uses half the counters


class CpuModel(NamedTuple):
    tables: str  # the names of its event tables, or what it stands in for
    ids: str  # Intel's family and model
    pmu_name: str  # as caps/ has it
    threads: int  # of a core, where it was sold with SMT
    pmus: Mapping[str, Core]
    ibs: str = ""  # the parts of ibs_op, to which AMD's driver hands precise events
    has_sub_numa: bool = False  # its uncore units belong to nodes within a package; see sysfs/clusters.py


def _on(counters: int, *codes: int | Iterable[int]) -> dict[int, int]:
    return {code: counters for some in codes for code in ((some,) if isinstance(some, int) else some)}


MEMORY_EVENTS = range(0xD0, 0xD4)
_OLD, _TSX = "intel any-thread offcore", "tsx elision one-capacity"
_OFFCORE = {0x01B7: 0x3FFFFF8FFF, 0x01BB: 0x3FFFFF8FFF}

# fmt: off
_NEHALEM = Core(f"{_OLD} ldlat nehalem precise-2", shortest_periods={None: 32})
_WESTMERE = Core(_NEHALEM.parts)
_SANDY_BRIDGE = Core(f"{_OLD} ldlat bubbles sandybridge sandybridge-stalls precise-2",
                     _on(0xF, MEMORY_EVENTS, 0xA3) | {0x48: 0x4}, _OFFCORE, divides_counters=True, leaks=True)
_IVY_BRIDGE = Core(f"{_OLD} ldlat bubbles sandybridge", _on(0xF, MEMORY_EVENTS, 0xA3, 0x79, 0x9C), _OFFCORE,
                   divides_counters=True, leaks=True)
_HASWELL = Core(f"{_OLD} ldlat bubbles haswell {_TSX}", _on(0xF, MEMORY_EVENTS, 0xA3), _OFFCORE,
                {0x01C0: 128, None: 32}, (6, 1), divides_counters=True, leaks=True)  # the stable 6.1 has the periods
_BROADWELL = Core(_HASWELL.parts, _on(0xF, 0xD0, 0xD1, 0xD2, 0xCD), _OFFCORE, {0x01C0: 128}, divides_counters=True)
_SKYLAKE = Core(f"{_OLD} ldlat frontend bubbles haswell skylake {_TSX}",
                _on(0xF, 0xD0, 0xD1, 0xD2, 0xCD, 0xC6) | {0x01C0: 0x2}, _OFFCORE | {0x01C6: 0x7FFF17},
                divides_counters=True)
_SUNNY_COVE = Core("intel offcore ldlat frontend haswell slots", {},
                   {0x01B7: 0x3FFFFFBFFF, 0x01BB: 0x3FFFFFBFFF, 0x01C6: 0x7FFF17})
_GOLDEN_COVE = Core("intel offcore ldlat frontend slots golden-cove", {},
                    {0x012A: 0x3FFFFFFFFF, 0x012B: 0x3FFFFFFFFF, 0x01C6: 0x7FFF1F}, shortest_ppp_period=128)
_REDWOOD_COVE = _GOLDEN_COVE._replace(extra_registers={0x012A: 0x3FFFFFFFFF, 0x012B: 0x3FFFFFFFFF, 0x03C6: 0x7FFF1F})
_LION_COVE = Core("intel version-6 offcore ldlat frontend slots golden-cove lion-cove", {},
                  {0x012A: 0xFFFFFFFFFFF, 0x012B: 0xFFFFFFFFFFF, 0x03C6: 0x7FFF1F}, shortest_ppp_period=128)
_PANTHER_COVE = Core("intel version-6 offmodule ldlat frontend reload slots golden-cove lion-cove",
                     _on(0xF, 0x79, 0xB2, 0xD0, 0xDF, 0x0176), shortest_ppp_period=128)

_GRACEMONT = Core("intel offcore ldlat tremont gracemont", shortest_ppp_period=128)
_CRESTMONT = Core("intel offcore ldlat snoop tremont gracemont", shortest_ppp_period=128)
_SKYMONT = Core("intel version-6 offcore ldlat snoop reload gracemont skymont", shortest_ppp_period=128)
_ARCTIC_WOLF = Core("intel version-6 offmodule ldlat snoop reload gracemont skymont", {0x0175: 0x1, 0x0275: 0x2},
                    shortest_ppp_period=128)


def _with(core: Core, parts: str) -> Core:
    return core._replace(parts=f"{core.parts} {parts}")


# TSX is on where the CPU was sold with it.
CPU_MODELS = (
    CpuModel("nehalemep nehalemex", "6-1A 6-1E 6-1F 6-2E", "nehalem", 2, {"cpu": _NEHALEM}),
    CpuModel("westmereep-dp westmereep-sp westmereex", "6-25 6-2C 6-2F", "westmere", 2, {"cpu": _WESTMERE}),
    CpuModel("sandybridge jaketown", "6-2A 6-2D", "sandybridge", 2, {"cpu": _SANDY_BRIDGE}),
    CpuModel("ivybridge ivytown", "6-3A 6-3E", "ivybridge", 2, {"cpu": _IVY_BRIDGE}),
    CpuModel("haswell haswellx", "6-3C 6-3F 6-45 6-46", "haswell", 2, {"cpu": _HASWELL}),
    CpuModel("broadwell broadwellde broadwellx", "6-3D 6-47 6-4F 6-56", "broadwell", 2, {"cpu": _BROADWELL}),
    CpuModel("skylake skylakex cascadelakex", "6-4E 6-55 6-5E 6-8E 6-9E 6-A5 6-A6", "skylake", 2, {"cpu": _SKYLAKE}),
    CpuModel("icelake tigerlake rocketlake", "6-7D 6-7E 6-8C 6-8D 6-A7", "icelake", 2, {"cpu": _SUNNY_COVE}),
    CpuModel("icelakex", "6-6A 6-6C", "icelake", 2,
             {"cpu": _with(_SUNNY_COVE, "tsx elision two-capacities elision-capacities")}),
    CpuModel("sapphirerapids emeraldrapids", "6-8F 6-CF", "sapphire_rapids", 2,
             {"cpu": _with(_GOLDEN_COVE, "loads-aux tsx two-capacities")}),
    CpuModel("graniterapids", "6-AD 6-AE", "granite_rapids", 2, {"cpu": _with(_REDWOOD_COVE, "tsx two-capacities")},
             has_sub_numa=True),
    CpuModel("diamondrapids", "19-1", "panthercove", 1, {"cpu": _PANTHER_COVE}),

    CpuModel("alderlake", "6-97 6-9A 6-B7 6-BA 6-BF", "alderlake_hybrid", 2,
             {"cpu_core": _with(_GOLDEN_COVE, "loads-aux"), "cpu_atom": _with(_GRACEMONT, "hybrid-atom")}),
    CpuModel("meteorlake", "6-AA 6-AC 6-B5", "meteorlake_hybrid", 2,
             {"cpu_core": _REDWOOD_COVE, "cpu_atom": _with(_CRESTMONT, "hybrid-atom")}),
    CpuModel("lunarlake", "6-BD", "lunarlake_hybrid", 1, {"cpu_core": _LION_COVE, "cpu_atom": _SKYMONT}),
    CpuModel("arrowlake", "6-C6", "arrowlake_hybrid", 1, {"cpu_core": _LION_COVE, "cpu_atom": _SKYMONT}),
    CpuModel("arrowlake", "6-C5", "arrowlake_h_hybrid", 1,
             {"cpu_core": _LION_COVE, "cpu_atom": _SKYMONT, "cpu_lowpower": _with(_CRESTMONT, "hybrid-atom")}),
    CpuModel("pantherlake", "6-CC 6-D5 6-E5", "pantherlake_hybrid", 1,
             {"cpu_core": _with(_LION_COVE, "reload"), "cpu_atom": _SKYMONT}),
    CpuModel("novalake", "18-1 18-3", "novalake_hybrid", 1, {"cpu_core": _PANTHER_COVE, "cpu_atom": _ARCTIC_WOLF}),

    CpuModel("bonnell", "6-1C 6-26 6-27 6-35 6-36", "bonnell", 2, {"cpu": Core("intel any-thread precise-2")}),
    CpuModel("silvermont", "6-37 6-4A 6-4C 6-4D 6-5A", "silvermont", 1, {"cpu": Core(f"{_OLD} silvermont precise-2")}),
    CpuModel("knightslanding", "6-57 6-85", "knights-landing", 4, {"cpu": Core(f"{_OLD} precise-2")}),
    CpuModel("goldmont", "6-5C 6-5F", "goldmont", 1, {"cpu": Core(f"{_OLD} goldmont")}),
    CpuModel("goldmontplus", "6-7A", "goldmont_plus", 1, {"cpu": Core(f"{_OLD} goldmont goldmont-plus")}),
    CpuModel("elkhartlake snowridgex", "6-86 6-96 6-9C", "Tremont", 1, {"cpu": Core("intel offcore tremont")}),
    CpuModel("alderlaken", "6-BE", "gracemont", 1, {"cpu": _GRACEMONT}),
    CpuModel("sierraforest grandridge", "6-AF 6-B6", "crestmont", 1, {"cpu": _with(_CRESTMONT, "crestmont")}),
    CpuModel("clearwaterforest", "6-DD", "darkmont", 1, {"cpu": _SKYMONT}),

    CpuModel("amdzen1", "", "", 2, {"cpu": Core("amd zen1")}, "ibs"),
    CpuModel("amdzen2 amdzen3", "", "", 2, {"cpu": Core("amd")}, "ibs"),
    CpuModel("amdzen4", "", "", 2, {"cpu": Core("amd zen4")}, "ibs zen4-ibs"),
    CpuModel("amdzen5", "", "", 2, {"cpu": Core("amd zen4")}, "ibs zen4-ibs zen5-ibs"),
    CpuModel("amdzen6", "", "", 2, {"cpu": Core("amd zen4")}, "ibs zen4-ibs zen5-ibs zen6-ibs"),

    CpuModel("power8", "", "POWER8", 4, {"cpu": Core("power power-thresholds power8")}),
    CpuModel("power9", "", "POWER9", 4, {"cpu": Core("power power-thresholds power9")}),
    CpuModel("power10", "", "POWER10", 4, {"cpu": Core("power power-thresholds power10")}),
    CpuModel("compat", "", "", 1, {"cpu": Core("power power-compat")}),
)
# One driver serves every CPU of these architectures alike.
ARCH_MODELS = {
    "s390x": CpuModel("", "", "", 1, {"cpum_cf": Core("s390")}),
    "riscv64": CpuModel("", "", "", 1, {"cpu": Core("riscv")}),
}
# For a CPU that only a newer catalog knows, by its driver or else its architecture.
ASSUMED_MODELS = {
    "amd": CpuModel("amdzen4", "", "", 2, {"cpu": Core("amd zen4")}, "ibs zen4-ibs"),
    "x86_64": CpuModel("a recent Intel core, without its top-down events", "", "", 1,
                       {"cpu": Core("intel version-6 offcore ldlat frontend")}),
    "ppc64le": CpuModel("power10", "", "", 4, {"cpu": Core("power power-thresholds power10")}),
}
# fmt: on
UNKNOWN_CORE = Core("")


def model_with_id(cpuid: str | None) -> CpuModel | None:
    vendor, *numbers = (cpuid or "").upper().split("-")
    wanted = "-".join(numbers[:2])
    return next((row for row in CPU_MODELS if vendor == "GENUINEINTEL" and wanted in row.ids.split()), None)


def intel_core(pmu: str, pmu_name: str | None, cpuid: str | None) -> Core:
    """The `pmu_name` cap comes first, as an older driver may take a new CPU for one that it knows, or for none."""
    model = next((row for row in CPU_MODELS if row.pmu_name == pmu_name), None) if pmu_name else model_with_id(cpuid)
    # A hybrid CPU that has only its big cores on may name their PMU `cpu`.
    return (model.pmus.get(pmu) or next(iter(model.pmus.values()))) if model else UNKNOWN_CORE
