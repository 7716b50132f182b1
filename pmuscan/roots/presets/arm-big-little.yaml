version: 1
description: Arm big.LITTLE board, 4 Cortex-A55 and 4 Cortex-A76
cpuid:
  0-3: 0x00000000412fd050
  4-7: 0x00000000414fd0b0
cpus: 0-7
pmus:
  armv8_cortex_a55:
    cpus: 0-3
    caps:
      bus_slots: 0x00000000
      bus_width: 0x00000000
      slots: 0x00000000
      threshold_max: 0x00000000
    formats:
      event: config:0-15
      long: config1:0
      rdpmc: config1:1
      threshold_count: config1:2
      threshold_compare: config1:3-4
      threshold: config1:5-16
    events:
      br_mis_pred: event=0x0010
      br_pred: event=0x0012
      cpu_cycles: event=0x0011
      inst_retired: event=0x0008
      l1d_cache: event=0x0004
      l1d_cache_refill: event=0x0003
      stall_backend: event=0x0024
      stall_frontend: event=0x0023
  armv8_cortex_a76:
    cpus: 4-7
    caps:
      bus_slots: 0x00000000
      bus_width: 0x00000000
      slots: 0x00000000
      threshold_max: 0x00000000
    formats:
      event: config:0-15
      long: config1:0
      rdpmc: config1:1
      threshold_count: config1:2
      threshold_compare: config1:3-4
      threshold: config1:5-16
    events:
      br_mis_pred: event=0x0010
      br_pred: event=0x0012
      cpu_cycles: event=0x0011
      inst_retired: event=0x0008
      l1d_cache: event=0x0004
      l1d_cache_refill: event=0x0003
      stall_backend: event=0x0024
      stall_frontend: event=0x0023
