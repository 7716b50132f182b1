version: 1
description: AMD Zen 4 Genoa server, 2 sockets of 8 cores, with IBS, L3, DF and UMC
cpuid: AuthenticAMD-25-11-1
cpus: 0-31
packages: 2
threads: 2
sysctl: {nmi_watchdog: 1}
pmus:
  cpu:
    caps:
      branches: 16
      max_precise: 0
    formats:
      event: config:0-7,32-35
      umask: config:8-15
      edge: config:18
      inv: config:23
      cmask: config:24-31
    events:
      branch-instructions: event=0xc2
      branch-misses: event=0xc3
      cache-misses: event=0x64,umask=0x09
      cache-references: event=0x60,umask=0xff
      cpu-cycles: event=0x76
      instructions: event=0xc0
      ref-cycles: event=0x120,umask=0x01
      stalled-cycles-frontend: event=0xa9
  ibs_fetch:
    caps:
      zen4_ibs_extensions: 1
    formats:
      rand_en: config:57
      l3missonly: config:59
      swfilt: config2:0
  ibs_op:
    caps:
      zen4_ibs_extensions: 1
    formats:
      l3missonly: config:16
      cnt_ctl: config:19
      swfilt: config2:0
  msr:
    formats:
      event: config:0-63
    events:
      aperf: event=0x01
      irperf: event=0x06
      mperf: event=0x02
      tsc: event=0x00
  power:
    cpumask: 0,16
    formats:
      event: config:0-7
    events:
      energy-pkg: {terms: "event=0x02", scale: 2.3283064365386963e-10, unit: Joules}
  amd_l3:
    cpumask: 0,16
    formats:
      event: config:0-7
      umask: config:8-15
      coreid: config:42-44
      enallslices: config:46
      enallcores: config:47
      sliceid: config:48-50
      threadmask: config:56-57
  amd_df:
    cpumask: 0,16
    formats:
      event: config:0-7,32-37
      umask: config:8-15,24-27
  amd_umc_{0..3}:
    cpumask: 0
    formats:
      event: config:0-7
      rdwrmask: config:8-9
  amd_umc_{4..7}:
    cpumask: 16
    formats:
      event: config:0-7
      rdwrmask: config:8-9
