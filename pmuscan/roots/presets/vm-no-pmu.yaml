version: 1
description: x86 virtual machine whose hypervisor gives it no PMU
cpuid: GenuineIntel-6-8F-8
cpus: 0-1
hypervisor: true
pmus:
  msr:
    formats:
      event: config:0-63
    events:
      tsc: event=0x00
