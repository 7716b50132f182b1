version: 1
description: Intel Lunar Lake laptop, 4 P-cores and 4 E-cores, with branch counters
cpuid: GenuineIntel-6-BD-1
cpus: 0-7
sysctl: {nmi_watchdog: 1}
pmus:
  cpu_core:
    cpus: 0-3
    caps:
      branch_counter_nr: 4
      branch_counter_width: 2
      branches: 32
      max_precise: 3
      pmu_name: lunarlake_hybrid
    formats:
      event: config:0-7
      umask: config:8-15,40-47
      edge: config:18
      pc: config:19
      inv: config:23
      cmask: config:24-31
      eq: config:36
      metrics_clear: config1:0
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
      instructions: event=0xc0
      mem-loads: event=0xcd,umask=0x1,ldlat=3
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
  cpu_atom:
    cpus: 4-7
    caps:
      branch_counter_nr: 4
      branch_counter_width: 2
      branches: 32
      max_precise: 3
      pmu_name: lunarlake_hybrid
    formats:
      event: config:0-7
      umask: config:8-15,40-47
      edge: config:18
      pc: config:19
      inv: config:23
      cmask: config:24-31
      eq: config:36
      ldlat: config1:0-15
      offcore_rsp: config1:0-63
      snoop_rsp: config1:0-63
      acr_mask: config2:0-63
    events:
      branch-instructions: event=0xc4
      branch-misses: event=0xc5
      bus-cycles: event=0x3c,umask=0x01
      cache-misses: event=0x2e,umask=0x41
      cache-references: event=0x2e,umask=0x4f
      cpu-cycles: event=0x3c
      instructions: event=0xc0
      mem-loads: event=0xd0,umask=0x5,ldlat=3
      mem-stores: event=0xd0,umask=0x6
      ref-cycles: event=0x3c,umask=0x01
      topdown-bad-spec: event=0x73,umask=0x0
      topdown-be-bound: event=0xa4,umask=0x02
      topdown-fe-bound: event=0x9c,umask=0x01
      topdown-retiring: event=0xc2,umask=0x02
  intel_pt:
    caps:
      cr3_filtering: 1
      cycle_thresholds: 3f
      event_trace: 0
      ip_filtering: 1
      max_subleaf: 1
      mtc: 1
      mtc_periods: 249
      num_address_ranges: 2
      output_subsys: 0
      payloads_lip: 0
      power_event_trace: 0
      psb_cyc: 1
      psb_periods: 3f
      ptwrite: 1
      single_range_output: 1
      tnt_disable: 1
      topa_multiple_entries: 1
      topa_output: 1
    formats:
      pt: config:0
      cyc: config:1
      pwr_evt: config:4
      fup_on_ptw: config:5
      mtc: config:9
      tsc: config:10
      noretcomp: config:11
      ptw: config:12
      branch: config:13
      mtc_period: config:14-17
      cyc_thresh: config:19-22
      psb_period: config:24-27
      event: config:31
      notnt: config:55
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
    cpumask: 0
    formats:
      event: config:0-7
    events:
      energy-cores: {terms: "event=0x01", scale: 2.3283064365386963e-10, unit: Joules}
      energy-gpu: {terms: "event=0x04", scale: 2.3283064365386963e-10, unit: Joules}
      energy-pkg: {terms: "event=0x02", scale: 2.3283064365386963e-10, unit: Joules}
      energy-psys: {terms: "event=0x05", scale: 2.3283064365386963e-10, unit: Joules}
      energy-ram: {terms: "event=0x03", scale: 2.3283064365386963e-10, unit: Joules}
  cstate_core:
    cpumask: 0-7
    formats:
      event: config:0-63
    events:
      c1-residency: event=0x00
      c6-residency: event=0x02
      c7-residency: event=0x03
  cstate_pkg:
    cpumask: 0
    formats:
      event: config:0-63
    events:
      c10-residency: event=0x06
      c2-residency: event=0x00
      c6-residency: event=0x02
  uncore_imc_{0..1}:
    cpumask: 0
    formats:
      event: config:0-7
      chmask: config:8-11
      edge: config:18
  uncore_imc_free_running_{0..1}:
    cpumask: 0
    formats:
      event: config:0-7
      umask: config:8-15
    events:
      data_read: {terms: "event=0xff,umask=0x20", scale: 6.103515625e-05, unit: MiB}
      data_total: {terms: "event=0xff,umask=0x10", scale: 6.103515625e-05, unit: MiB}
      data_write: {terms: "event=0xff,umask=0x30", scale: 6.103515625e-05, unit: MiB}
