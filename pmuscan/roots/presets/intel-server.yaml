version: 1
description: Intel Sapphire Rapids server, 2 sockets of 8 cores, with uncore PMUs
cpuid: GenuineIntel-6-8F-8
cpus: 0-31
packages: 2
threads: 2
sysctl: {nmi_watchdog: 1}
pmus:
  cpu:
    caps:
      branches: 32
      max_precise: 3
      pmu_name: sapphire_rapids
    formats:
      event: config:0-7
      umask: config:8-15
      edge: config:18
      pc: config:19
      inv: config:23
      cmask: config:24-31
      in_tx: config:32
      in_tx_cp: config:33
      ldlat: config1:0-15
      frontend: config1:0-23
      offcore_rsp: config1:0-63
    events:
      branch-instructions: event=0xc4
      branch-misses: event=0xc5
      bus-cycles: event=0x3c,umask=0x01
      cache-misses: event=0x2e,umask=0x41
      cache-references: event=0x2e,umask=0x4f
      cpu-cycles: event=0x3c
      cycles-ct: event=0x3c,in_tx=1,in_tx_cp=1
      cycles-t: event=0x3c,in_tx=1
      instructions: event=0xc0
      mem-loads: event=0xcd,umask=0x1,ldlat=3
      mem-loads-aux: event=0x03,umask=0x82
      mem-stores: event=0xcd,umask=0x2
      ref-cycles: event=0x3c,umask=0x01
      slots: event=0x00,umask=0x4
      topdown-bad-spec: event=0x00,umask=0x81
      topdown-be-bound: event=0x00,umask=0x83
      topdown-br-mispredict: event=0x00,umask=0x85
      topdown-fe-bound: event=0x00,umask=0x82
      topdown-fetch-lat: event=0x00,umask=0x86
      topdown-heavy-ops: event=0x00,umask=0x84
      topdown-mem-bound: event=0x00,umask=0x87
      topdown-retiring: event=0x00,umask=0x80
      tx-abort: event=0xc9,umask=0x4
      tx-capacity-read: event=0x54,umask=0x80
      tx-capacity-write: event=0x54,umask=0x2
      tx-commit: event=0xc9,umask=0x2
      tx-conflict: event=0x54,umask=0x1
      tx-start: event=0xc9,umask=0x1
  msr:
    formats:
      event: config:0-63
    events:
      aperf: event=0x01
      cpu_thermal_margin: {terms: "event=0x07", scale: 1.0, unit: C}
      mperf: event=0x02
      pperf: event=0x03
      smi: event=0x04
      tsc: event=0x00
  power:
    cpumask: 0,16
    formats:
      event: config:0-7
    events:
      energy-pkg: {terms: "event=0x02", scale: 2.3283064365386963e-10, unit: Joules}
      energy-psys: {terms: "event=0x05", scale: 2.3283064365386963e-10, unit: Joules}
      energy-ram: {terms: "event=0x03", scale: 2.3283064365386963e-10, unit: Joules}
  cstate_core:
    cpumask: 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30
    formats:
      event: config:0-63
    events:
      c1-residency: event=0x00
      c6-residency: event=0x02
  cstate_pkg:
    cpumask: 0,16
    formats:
      event: config:0-63
    events:
      c2-residency: event=0x00
      c6-residency: event=0x02
  uncore_cha_{0..7}:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15,32-63
      tid_en: config:16
      edge: config:18
      inv: config:23
      thresh: config:24-31
      filter_tid: config1:0-9
  uncore_imc_{0..7}:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15,32-55
      edge: config:18
      inv: config:23
      thresh: config:24-31
    events:
      cas_count_read: {terms: "event=0x05,umask=0xcf", scale: 6.103515625e-05, unit: MiB}
      cas_count_write: {terms: "event=0x05,umask=0xf0", scale: 6.103515625e-05, unit: MiB}
      clockticks: event=0x01,umask=0x00
  uncore_iio_{0..3}:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15
      edge: config:18
      inv: config:23
      thresh: config:24-35
      ch_mask: config:36-47
      fc_mask: config:48-50
  uncore_upi_{0..2}:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15,32-55
      edge: config:18
      inv: config:23
      thresh: config:24-31
  uncore_pcu:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15
      edge: config:18
      inv: config:23
      thresh: config:24-31
