"""Where the kernel puts things."""

DEVICES = "sys/bus/event_source/devices"
CPUS = "sys/devices/system/cpu"
MIDR = CPUS + "/cpu{}/regs/identification/midr_el1"
SYSCTL = "proc/sys/kernel"
NFIT = "sys/firmware/acpi/tables/NFIT"
TRACEFS = ("sys/kernel/tracing", "sys/kernel/debug/tracing")
