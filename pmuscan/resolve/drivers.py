"""Which kernel driver serves a PMU. sysfs does not say, but each driver has its own way of naming its PMUs."""

from __future__ import annotations

from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu

_BY_NAME = (
    (("armv8_", "armv9_"), "pmuv3"),
    (("apple_",), "apple"),
    (("arm_spe_",), "spe"),
    (("arm_dsu",), "dsu"),
    (("arm_cmn",), "cmn"),
    (("arm_dmc620",), "dmc620"),
    (("arm_cspmu", "ampere_", "nvidia_"), "cspmu"),
    (("smmuv3_pmcg",), "smmu"),
    (("ali_drw",), "ali_drw"),
    (("dwc_rootport",), "dwc_pcie"),
    (("ibs_op", "ibs_fetch"), "ibs"),
    (("intel_pt",), "pt"),
    (("cs_etm",), "etm"),
    (("msr",), "msr"),
    (("power",), "rapl"),
    (("cstate_",), "cstate"),
    (("i915", "xe_", "starfive_"), "unfiltered"),  # these accept the exclude flags, and ignore them
    (("software", "tracepoint", "kprobe", "uprobe"), "software"),
    (("breakpoint",), "breakpoint"),
)


def driver_of(hardware: Hardware, pmu: Pmu) -> str:
    """A short name of our own, or "" for a driver of which we know nothing."""
    for prefixes, driver in _BY_NAME:
        if pmu.name.startswith(prefixes):
            return driver
    if pmu.kind != "core":
        return "free_running" if "_free_running" in pmu.name else ""
    if hardware.arch_family != "x86":
        return "riscv" if hardware.arch_family == "riscv" else ""
    vendor = (hardware.cpuid or "").partition("-")[0]
    return {"GenuineIntel": "intel", "AuthenticAMD": "amd", "HygonGenuine": "amd"}.get(vendor, "x86")


X86_CORES = ("intel", "amd", "x86")
