version: 1
description: Uses every key of format 1
extends: preset:vm-no-pmu
arch: x86_64
cpuid: GenuineIntel-6-8F-8
cpus: 0-3
packages: 1
threads: 2
offline: 3
hypervisor: false
sysctl: {perf_event_paranoid: 1}
tracepoints: {"sched:sched_switch": 316}
files: {sys/firmware/acpi/tables/NFIT: ""}
pmus:
  msr: null
  cpu:
    cpus: 0-3
    caps: {max_precise: 3}
    formats: {event: "config:0-7", umask: "config:8-15"}
  ddr_{0..1}:
    type: 40
    cpumask: 0
    alias: memory
    identifier: 0x00000030
    formats: {event: "config:0-7,32-35"}
    events:
      reads: {terms: event=0x101, scale: 6.4e-5, unit: MB, per-pkg: true, snapshot: true}
