"""The CPU models of all but Arm, a row each: what Linux 7.3's core driver knows of them (arch/x86/events, ...)."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

# A counter is one bit of a mask: the general ones from bit 0, and the fixed ones from FIXED.
FIXED = 64
GENERAL = (1 << FIXED) - 1

_EVENT, _CODE, _ANY, _IN_TX = 0xFF, 0xFFFF, 1 << 21, 3 << 32
_FILTERS = 0xFF840000  # cmask, inv and edge
_CYCLES, _INSTRUCTIONS = 0x3C, 0xC0


def fixed(number: int) -> int:
    return 1 << FIXED + number


class Core(NamedTuple):
    """One type of core. A code is umask << 8 | event; as a key, an event alone stands for all of its umasks."""

    parts: str  # of sysfs.yaml, which make up its PMU's folder; later ones win
    limits: Mapping[int, int] = {}  # by code, the general counters that take it, where those are not all
    fixed_codes: Mapping[int, int] = {_INSTRUCTIONS: 0, _CYCLES: 1}  # the codes that a fixed counter takes too
    extra_registers: Mapping[int, int] = {}  # by code, the bits of config1 that its register has
    divides_counters: bool = False  # its two threads have half of eight counters each
    leaks: bool = False  # a memory event corrupts the other thread's counts, so the driver then uses half the counters

    pebs: Mapping[int, int] = {}  # as `limits`, for a precise event. A key with filters is for just those.
    other_pebs: int | None = None  # the counters for any other, which then can have no filter; None if as `limits`
    filtered_pebs: Container[int] = ()  # the events that can have one all the same
    precise_cycles: tuple[int, int] = (_CYCLES, _CYCLES)  # what the driver counts for cycles:p, and for cycles:ppp
    ppp: tuple[int, int] | None = None  # the counters for instructions:ppp, and for any other event at that level
    ppp_overrides: bool = False  # the latter are used even for an event that is limited to others
    shortest_periods: Mapping[int | None, int] = {}  # by code; None is for any other
    shortest_periods_since: tuple[int, int] = (0, 0)
    shortest_ppp_period: int = 0
    has_call_stacks: bool = True  # in its branch records
    pebs_needs_branches: bool = False  # pp corrects the address from the branch records

    def counters(self, config: int, precise_ip: int = 0, among: int = -1) -> int:
        """Those that the driver gives an event, or 0 if it refuses it. Some of them may not exist."""
        config &= _CODE | _FILTERS | _ANY | _IN_TX
        if precise_ip and config & ~_ANY == _CYCLES:
            config = self.precise_cycles[precise_ip == 3] | config & _ANY
        mask = self._pebs_counters(config) if precise_ip else None
        mask = (self._plain_counters(config & ~_ANY) if mask is None else mask) & among
        if precise_ip < 3 or self.ppp is None:
            return mask
        if config & ~_ANY == _INSTRUCTIONS:
            return self.ppp[0]
        return self.ppp[1] if self.ppp_overrides else self.ppp[1] & mask

    def _plain_counters(self, config: int) -> int:
        if config in self.fixed_codes:
            return fixed(self.fixed_codes[config]) | GENERAL
        if config in range(0x100, 0x1001, 0x100):  # event 0 with the umask N is the fixed counter N - 1
            return fixed((config >> 8) - 1)
        return self.limits.get(config & _CODE) or self.limits.get(config & _EVENT, GENERAL)

    def _pebs_counters(self, config: int) -> int | None:
        if config in self.pebs:
            return self.pebs[config]
        if config <= _CODE or config & _EVENT in self.filtered_pebs:
            return self.pebs.get(config & _EVENT, self.other_pebs)
        return None if self.other_pebs is None else 0


class CpuModel(NamedTuple):
    tables: str  # the names of its event tables, or what it stands in for
    ids: str  # Intel's family and model
    pmu_name: str  # as caps/ has it
    threads: int  # of a core, where it was sold with SMT
    pmus: Mapping[str, Core]
    ibs: str = ""  # the parts of ibs_op, to which AMD's driver hands precise events
    has_sub_numa: bool = False  # its uncore units belong to nodes within a package; see sysfs/clusters.py
    # By box and event, the counters that the uncore driver allows. None where it is as strict as the tables.
    uncore_limits: Mapping[str, Mapping[int, int]] | None = None


def _on(counters: int, *codes: int | Iterable[int]) -> dict[int, int]:
    return {code: counters for some in codes for code in ((some,) if isinstance(some, int) else some)}


MEMORY_EVENTS = range(0xD0, 0xD4)
_OLD, _TSX = "intel any-thread offcore", "tsx elision one-capacity"
_LATENCY = {0x01CD: 0xFFFF}
_OFFCORE = {0x01B7: 0x3FFFFF8FFF, 0x01BB: 0x3FFFFF8FFF} | _LATENCY
# PEBS cannot count cycles before Ice Lake, so the driver counts those in which fewer than 16 of these retire.
_BY_INSTRUCTIONS, _BY_UOPS, _BY_PREC_DIST = 0x108000C0, 0x108001C2, 0x108001C0
_WITH_REFERENCE = {_INSTRUCTIONS: 0, _CYCLES: 1, 0x013C: 2}

# fmt: off
_NEHALEM = Core(
    f"{_OLD} ldlat nehalem precise-2", _on(0x3, range(0x40, 0x44), 0x48, 0x4E, 0x51, 0x63),
    extra_registers=_on(0xFFFF, 0x01B7, 0x100B), shortest_periods={None: 32}, has_call_stacks=False,
    pebs=_on(0xF, 0x100B, 0x0F, 0x010C, 0xC0, 0xC2, 0xC4, 0x02C5, 0xC7, 0x20C8, 0xCB, 0xF7, _BY_INSTRUCTIONS),
    other_pebs=0, filtered_pebs=(0xC2,), precise_cycles=(_BY_INSTRUCTIONS, _BY_INSTRUCTIONS), pebs_needs_branches=True)
_WESTMERE = _NEHALEM._replace(
    limits=_on(0x3, 0x51, 0x63) | _on(0x1, 0x60, 0xB3), extra_registers=_on(0xFFFF, 0x01B7, 0x01BB, 0x100B),
    pebs={**_NEHALEM.pebs, 0xC5: 0xF}, shortest_periods={})
_SANDY_BRIDGE = Core(
    f"{_OLD} ldlat bubbles sandybridge sandybridge-stalls precise-2",
    _on(0xF, MEMORY_EVENTS, 0x04A3, 0x05A3) | _on(0x4, 0x48, 0x02A3, 0x06A3) | {0x01C0: 0x2, 0xCD: 0x8},
    extra_registers=_OFFCORE, divides_counters=True, leaks=True, has_call_stacks=False, pebs_needs_branches=True,
    pebs={0x01C0: 0x2, 0x01CD: 0x8, 0x02CD: 0x8, _BY_UOPS: 0xF}, other_pebs=0xF, filtered_pebs=MEMORY_EVENTS,
    precise_cycles=(_BY_UOPS, _BY_UOPS))
_IVY_BRIDGE = _SANDY_BRIDGE._replace(
    parts=f"{_OLD} ldlat bubbles sandybridge",
    limits=_on(0xF, MEMORY_EVENTS, 0x0279, 0x019C, 0x02A3, 0x04A3, 0x05A3, 0x06A3) | _on(0x4, 0x0148, 0x08A3, 0x0CA3)
    | {0x01C0: 0x2},
    pebs={**_SANDY_BRIDGE.pebs, _BY_PREC_DIST: 0x2}, precise_cycles=(_BY_UOPS, _BY_PREC_DIST))
_HASWELL = Core(
    f"{_OLD} ldlat bubbles haswell {_TSX}",
    _on(0xF, MEMORY_EVENTS, 0x04A3) | _on(0x4, 0x0148, 0x08A3, 0x0CA3) | {0x01C0: 0x2, 0xCD: 0x8},
    extra_registers=_OFFCORE, divides_counters=True, leaks=True,
    pebs={0x01C0: 0x2, _BY_UOPS: 0xF, _BY_PREC_DIST: 0x2}, other_pebs=0xF, precise_cycles=(_BY_UOPS, _BY_PREC_DIST),
    shortest_periods={0x01C0: 128, None: 32}, shortest_periods_since=(6, 1))  # the stable 6.1 has them
_BROADWELL = _HASWELL._replace(
    limits=_on(0xF, 0xD0, 0xD1, 0xD2, 0xCD) | _on(0x4, 0x0148, range(0x08A3, 0x10A3, 0x100)), leaks=False,
    shortest_periods={0x01C0: 128}, shortest_periods_since=(0, 0))
_SKYLAKE = Core(
    f"{_OLD} ldlat frontend bubbles haswell skylake {_TSX}", _on(0xF, 0xD0, 0xD1, 0xD2, 0xCD, 0xC6) | {0x01C0: 0x2},
    extra_registers=_OFFCORE | {0x01C6: 0x7FFF17}, divides_counters=True,
    pebs={0x01C0: 0x2, _BY_INSTRUCTIONS: 0xF, _BY_PREC_DIST: 0x2}, other_pebs=0xF,
    precise_cycles=(_BY_INSTRUCTIONS, _BY_PREC_DIST))
_SUNNY_COVE = Core(
    "intel offcore ldlat frontend haswell slots",
    _on(0xF, range(0x03, 0x0B), range(0x1F, 0x29), 0x32, range(0x48, 0x57), range(0x60, 0x8C), 0xA3, range(0xA8, 0xB1),
        range(0xB7, 0xBE), range(0xD0, 0xE7), range(0xEF, 0xF5)) | _on(0xFF, 0x04A3, 0x10A3, 0x14A3),
    {_INSTRUCTIONS: 0, 0x01C0: 0, _CYCLES: 1}, _on(0x3FFFFFBFFF, 0x01B7, 0x01BB) | {0x01C6: 0x7FFF17} | _LATENCY,
    ppp=(fixed(0), -1))
_GOLDEN_COVE = Core(
    "intel offcore ldlat frontend slots golden-cove",
    _on(0xF, range(0x01, 0x90), range(0xD0, 0xE0), 0x01A3, 0x02A3, 0x05A3, 0x06A3, 0x08A3, 0x0CA3)
    | _on(0xFF, 0x2E, 0x3C) | _on(0x1, 0x04A4, 0x08A4, 0x02CD, 0xCE) | {0x01CD: 0xFE},
    _WITH_REFERENCE, _on(0x3FFFFFFFFF, 0x012A, 0x012B) | {0x01C6: 0x7FFF1F, 0x40AD: 0x7, 0x04C2: 0x8} | _LATENCY,
    pebs={0xC0: 0xFE}, ppp=(fixed(0), 0x1), shortest_ppp_period=128)
_NEW_REGISTERS = {0x02C6: 0x9, 0x03C6: 0x7FFF1F, 0x40AD: 0xF, 0x04C2: 0x8} | _LATENCY
_REDWOOD_COVE = _GOLDEN_COVE._replace(
    extra_registers=_on(0x3FFFFFFFFF, 0x012A, 0x012B) | _NEW_REGISTERS | {0x40AD: 0x7})
_LION_COVE = Core(
    "intel version-6 offcore ldlat frontend slots golden-cove lion-cove",
    _on(0xF, 0x20, range(0xD0, 0xE0)) | _on(0x4, 0x0148, 0x0175, 0x08A3, 0x0CA3) | _on(0x1, 0x04A4, 0x08A4)
    | _on(0x8, 0x10A4, 0x01B1) | {0x01CD: 0x3FC, 0x02CD: 0x3, 0x87D0: 0x3FF},
    _WITH_REFERENCE, _on(0xFFFFFFFFFFF, 0x012A, 0x012B) | _NEW_REGISTERS,
    pebs=_on(0x1, 0x012A, 0x012B), ppp=(fixed(0), 0x1), shortest_ppp_period=128)
_PANTHER_COVE = Core(
    "intel version-6 offmodule ldlat frontend reload slots golden-cove lion-cove",
    _on(0xF, 0x20, 0x79, 0xD0, 0xD1, 0xD4, 0xD6, 0xDF, 0x0275, 0x0176, 0x01B2, 0x02B2, 0x0847, 0x0446, 0x0846, 0x0148)
    | _on(0x1, 0x04A4, 0x08A4, 0xCE) | {0x01B1: 0x8, 0x01CD: 0xFC, 0x02CD: 0x3},
    _WITH_REFERENCE, _NEW_REGISTERS, ppp=(fixed(0), 0x1), shortest_ppp_period=128)

_BONNELL = Core("intel any-thread precise-2", pebs={_BY_INSTRUCTIONS: 0x1}, other_pebs=0x1, has_call_stacks=False,
                precise_cycles=(_BY_INSTRUCTIONS, _BY_INSTRUCTIONS), pebs_needs_branches=True)
_SILVERMONT = _BONNELL._replace(parts=f"{_OLD} silvermont precise-2", pebs_needs_branches=False,
                                extra_registers={0x01B7: 0x768005FFFF, 0x02B7: 0x368005FFFF})
_KNIGHTS_LANDING = _SILVERMONT._replace(parts=f"{_OLD} precise-2",
                                        extra_registers={0x01B7: 0x799FFBB6E7, 0x02B7: 0x399FFBFFE7})
_GOLDMONT = Core(f"{_OLD} goldmont", extra_registers={0x01B7: 0x760005FFBF, 0x02B7: 0x360005FFBF}, other_pebs=0x1)
_GOLDMONT_PLUS = _GOLDMONT._replace(parts=f"{_OLD} goldmont goldmont-plus", other_pebs=None, ppp=(0x1, 0x1),
                                    ppp_overrides=True)
_TREMONT = Core("intel offcore tremont", extra_registers={0x01B7: 0x800FF0FFFFFF9FFF, 0x02B7: 0xFF0FFFFFF9FFF},
                ppp=(fixed(0) | 0x1, 0x1), ppp_overrides=True)
_GRACEMONT = _TREMONT._replace(
    parts="intel offcore ldlat tremont gracemont", fixed_codes=_WITH_REFERENCE, pebs={0x05D0: 0x3},
    extra_registers={0x01B7: 0x8003F03FFFFFFFFF, 0x02B7: 0x3F03FFFFFFFFF, 0x05D0: 0xFFFF}, shortest_ppp_period=128)
_CRESTMONT = Core("intel offcore ldlat snoop tremont gracemont", {}, _WITH_REFERENCE,
                  {0x01B7: 0x800FF3FFFFFFFFFF, 0x02B7: 0xFF3FFFFFFFFFF, 0x05D0: 0xFFFF}, pebs={0x05D0: 0x3},
                  ppp=(fixed(0) | 0x3, 0x3), shortest_ppp_period=128)
_SKYMONT = _CRESTMONT._replace(parts="intel version-6 offcore ldlat snoop reload gracemont skymont",
                               fixed_codes=_WITH_REFERENCE | {0x0073: 4, 0x019C: 5, 0x02C2: 6})
_DARKMONT = _SKYMONT._replace(pebs={})
_ARCTIC_WOLF = _DARKMONT._replace(
    parts="intel version-6 offmodule ldlat snoop reload gracemont skymont",
    limits=_on(0x1, 0x01B7, 0x0175, 0x21D3, 0x22D3) | _on(0x2, 0x02B7, 0x0275) | {0x04B7: 0x4, 0x08B7: 0x8},
    extra_registers=_on(0xC0FFFFFFFFFFFFFF, 0x01B7, 0x02B7, 0x04B7, 0x08B7) | {0x05D0: 0xFFFF})

_CHA = {"cha": _on(0x1, 0x11, 0x36)}
_SKYLAKE_BOXES = _CHA | {
    "iio": {0x83: 0x3} | _on(0xC, 0x88, 0x95, 0xC0, 0xC5, 0xD4, 0xD5), "m2pcie": {0x23: 0x3},
    "m3upi": _on(0x1, 0x1D, 0x1E) | _on(0x7, 0x40, range(0x4E, 0x53)), "arb": _on(0x1, 0x80, 0x83)}
_ICE_LAKE_BOXES = _CHA | {
    "iio": _on(0x3, 0x02, 0x03, 0x83) | _on(0xC, 0x88, 0xC0, 0xC5, 0xD5), "m2pcie": _on(0x3, 0x14, 0x23, 0x2D),
    "m3upi": _on(0x1, range(0x1C, 0x20)) | _on(0x7, 0x40, range(0x4E, 0x51))}
_SAPPHIRE_BOXES = _ICE_LAKE_BOXES | {
    "m2pcie": _on(0x3, 0x14, 0x2D), "cxlcm": _on(0xF, 0x02, 0x05) | _on(0xF0, range(0x40, 0x44), 0x4B, 0x52)}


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
    CpuModel("skylake skylakex cascadelakex", "6-4E 6-55 6-5E 6-8E 6-9E 6-A5 6-A6", "skylake", 2, {"cpu": _SKYLAKE},
             uncore_limits=_SKYLAKE_BOXES),
    CpuModel("icelake tigerlake rocketlake", "6-7D 6-7E 6-8C 6-8D 6-A7", "icelake", 2, {"cpu": _SUNNY_COVE}),
    CpuModel("icelakex", "6-6A 6-6C", "icelake", 2,
             {"cpu": _with(_SUNNY_COVE, "tsx elision two-capacities elision-capacities")},
             uncore_limits=_ICE_LAKE_BOXES),
    CpuModel("sapphirerapids emeraldrapids", "6-8F 6-CF", "sapphire_rapids", 2,
             {"cpu": _with(_GOLDEN_COVE, "loads-aux tsx two-capacities")}, uncore_limits=_SAPPHIRE_BOXES),
    CpuModel("graniterapids", "6-AD 6-AE", "granite_rapids", 2, {"cpu": _with(_REDWOOD_COVE, "tsx two-capacities")},
             has_sub_numa=True, uncore_limits=_SAPPHIRE_BOXES),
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
             {"cpu_core": _with(_LION_COVE, "reload"), "cpu_atom": _DARKMONT}),
    CpuModel("novalake", "18-1 18-3", "novalake_hybrid", 1, {"cpu_core": _PANTHER_COVE, "cpu_atom": _ARCTIC_WOLF}),

    CpuModel("bonnell", "6-1C 6-26 6-27 6-35 6-36", "bonnell", 2, {"cpu": _BONNELL}),
    CpuModel("silvermont", "6-37 6-4A 6-4C 6-4D 6-5A", "silvermont", 1, {"cpu": _SILVERMONT}),
    CpuModel("knightslanding", "6-57 6-85", "knights-landing", 4, {"cpu": _KNIGHTS_LANDING}),
    CpuModel("goldmont", "6-5C 6-5F", "goldmont", 1, {"cpu": _GOLDMONT}),
    CpuModel("goldmontplus", "6-7A", "goldmont_plus", 1, {"cpu": _GOLDMONT_PLUS}),
    CpuModel("elkhartlake snowridgex", "6-86 6-96 6-9C", "Tremont", 1, {"cpu": _TREMONT}),
    CpuModel("alderlaken", "6-BE", "gracemont", 1, {"cpu": _GRACEMONT}),
    CpuModel("sierraforest grandridge", "6-AF 6-B6", "crestmont", 1, {"cpu": _with(_CRESTMONT, "crestmont")},
             uncore_limits=_SAPPHIRE_BOXES),
    CpuModel("clearwaterforest", "6-DD", "darkmont", 1, {"cpu": _DARKMONT}, uncore_limits=_SAPPHIRE_BOXES),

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
