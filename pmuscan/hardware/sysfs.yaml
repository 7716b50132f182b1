# What Linux's core PMU drivers show in sysfs, as the parts that the rows of cpus.py name and that `cpu:` roots are made
# of. An Arm core has the part `arm`, and the one with its table's name. The facts are from Linux 7.3: arch/x86/events,
# drivers/perf/arm_pmuv3.c and riscv_pmu_sbi.c, and for POWER and s390 from arch/powerpc/perf and arch/s390/kernel.
intel:
  caps: {max_precise: 3}
  formats:
    event: config:0-7
    umask: config:8-15
    edge: config:18
    pc: config:19
    inv: config:23
    cmask: config:24-31
  events:
    branch-instructions: event=0xc4
    branch-misses: event=0xc5
    bus-cycles: event=0x3c,umask=0x01
    cache-misses: event=0x2e,umask=0x41
    cache-references: event=0x2e,umask=0x4f
    cpu-cycles: event=0x3c
    instructions: event=0xc0
    ref-cycles: event=0x00,umask=0x03
precise-2: {caps: {max_precise: 2}}
any-thread: {formats: {any: "config:21"}}
offcore: {formats: {offcore_rsp: "config1:0-63"}}
offmodule: {formats: {offmodule_rsp: "config1:0-63"}}
ldlat: {formats: {ldlat: "config1:0-15"}}
frontend: {formats: {frontend: "config1:0-23"}}
snoop: {formats: {snoop_rsp: "config1:0-63"}}
reload: {formats: {acr_mask: "config2:0-63"}}
version-6: {formats: {umask: "config:8-15,40-47", eq: "config:36"}}
lion-cove: {formats: {metrics_clear: "config1:0"}}
nehalem:
  events:
    mem-loads: event=0x0b,umask=0x10,ldlat=3
    stalled-cycles-backend: event=0xb1,umask=0x3f,inv,cmask=0x01
    stalled-cycles-frontend: event=0x0e,umask=0x01,inv,cmask=0x01
sandybridge:
  events:
    mem-loads: event=0xcd,umask=0x1,ldlat=3
    mem-stores: event=0xcd,umask=0x2
    stalled-cycles-frontend: event=0x0e,umask=0x01,inv,cmask=0x01
sandybridge-stalls:
  events:
    stalled-cycles-backend: event=0xb1,umask=0x01,inv,cmask=0x01
bubbles:
  events:
    topdown-fetch-bubbles: event=0x9c,umask=0x1
    topdown-recovery-bubbles: {terms: "event=0xd,umask=0x3,cmask=1,any=1", scale: 2}
    topdown-slots-issued: event=0xe,umask=0x1
    topdown-slots-retired: event=0xc2,umask=0x2
    topdown-total-slots: {terms: "event=0x3c,umask=0x0,any=1", scale: 2}
haswell:
  events:
    mem-loads: event=0xcd,umask=0x1,ldlat=3
    mem-stores: event=0xd0,umask=0x82
skylake:
  events:
    topdown-recovery-bubbles: {terms: "event=0xd,umask=0x1,cmask=1,any=1", scale: 2}
slots:
  events:
    slots: event=0x00,umask=0x4
    topdown-bad-spec: event=0x00,umask=0x81
    topdown-be-bound: event=0x00,umask=0x83
    topdown-fe-bound: event=0x00,umask=0x82
    topdown-retiring: event=0x00,umask=0x80
golden-cove:
  events:
    mem-loads: event=0xcd,umask=0x1,ldlat=3
    mem-stores: event=0xcd,umask=0x2
    ref-cycles: event=0x3c,umask=0x01
    topdown-br-mispredict: event=0x00,umask=0x85
    topdown-fetch-lat: event=0x00,umask=0x86
    topdown-heavy-ops: event=0x00,umask=0x84
    topdown-mem-bound: event=0x00,umask=0x87
loads-aux:
  events:
    mem-loads-aux: event=0x03,umask=0x82
tsx:
  formats: {in_tx: "config:32", in_tx_cp: "config:33"}
  events:
    cycles-ct: event=0x3c,in_tx=1,in_tx_cp=1
    cycles-t: event=0x3c,in_tx=1
    tx-abort: event=0xc9,umask=0x4
    tx-commit: event=0xc9,umask=0x2
    tx-conflict: event=0x54,umask=0x1
    tx-start: event=0xc9,umask=0x1
elision:
  events:
    el-abort: event=0xc8,umask=0x4
    el-commit: event=0xc8,umask=0x2
    el-conflict: event=0x54,umask=0x1
    el-start: event=0xc8,umask=0x1
one-capacity:
  events:
    el-capacity: event=0x54,umask=0x2
    tx-capacity: event=0x54,umask=0x2
two-capacities:
  events:
    tx-capacity-read: event=0x54,umask=0x80
    tx-capacity-write: event=0x54,umask=0x2
elision-capacities:
  events:
    el-capacity-read: event=0x54,umask=0x80
    el-capacity-write: event=0x54,umask=0x2
silvermont:
  events:
    topdown-fetch-bubbles: {terms: "event=0xca,umask=0x50", scale: 2}
    topdown-slots-issued: event=0xc2,umask=0x10
    topdown-slots-retired: event=0xc2,umask=0x10
    topdown-total-slots: {terms: event=0x3c, scale: 2}
goldmont:
  events:
    topdown-fetch-bubbles: event=0x9c
    topdown-recovery-bubbles: event=0xca,umask=0x02
    topdown-slots-issued: event=0x0e
    topdown-slots-retired: event=0xc2
    topdown-total-slots: {terms: event=0x3c, scale: 3}
goldmont-plus:
  events:
    topdown-total-slots: {terms: event=0x3c, scale: 4}
tremont:
  events:
    topdown-bad-spec: event=0x73,umask=0x6
    topdown-be-bound: event=0x74,umask=0x0
    topdown-fe-bound: event=0x71,umask=0x0
    topdown-retiring: event=0xc2,umask=0x0
gracemont:
  events:
    mem-loads: event=0xd0,umask=0x5,ldlat=3
    mem-stores: event=0xd0,umask=0x6
    ref-cycles: event=0x3c,umask=0x01
hybrid-atom:
  events:
    topdown-bad-spec: event=0x73,umask=0x0
crestmont:
  events:
    topdown-bad-spec: event=0x73,umask=0x0
    topdown-retiring: event=0x72,umask=0x0
skymont:
  events:
    topdown-bad-spec: event=0x73,umask=0x0
    topdown-be-bound: event=0xa4,umask=0x02
    topdown-fe-bound: event=0x9c,umask=0x01
    topdown-retiring: event=0xc2,umask=0x02

amd:
  caps: {max_precise: 0}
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
    stalled-cycles-frontend: event=0xa9
zen1:
  events:
    stalled-cycles-backend: event=0x87,umask=0x01
    stalled-cycles-frontend: event=0x87,umask=0x02
zen4:
  events:
    ref-cycles: event=0x120,umask=0x01
ibs: {formats: {cnt_ctl: "config:19", swfilt: "config2:0"}}
zen4-ibs: {caps: {zen4_ibs_extensions: 1}, formats: {l3missonly: "config:16"}}
zen5-ibs: {caps: {ldlat: 1}, formats: {ldlat: "config1:0-11"}}
zen6-ibs: {caps: {strmst: 1}, formats: {strmst: "config1:12"}}

arm:
  formats:
    event: config:0-15
    long: config1:0
    rdpmc: config1:1
    threshold_count: config1:2
    threshold_compare: config1:3-4
    threshold: config1:5-16
  events:  # those that every core has; the rest come from its table
    br_mis_pred: event=0x0010
    br_pred: event=0x0012
    cpu_cycles: event=0x0011
    inst_retired: event=0x0008
    l1d_cache: event=0x0004
    l1d_cache_refill: event=0x0003
# Linux's tables for these two hold only the vendor's own events.
cortex-a53:
  events:
    br_immed_retired: event=0x000d
    bus_access: event=0x0019
    bus_cycles: event=0x001d
    cid_write_retired: event=0x000b
    exc_return: event=0x000a
    exc_taken: event=0x0009
    l1d_cache_wb: event=0x0015
    l1d_tlb_refill: event=0x0005
    l1i_cache: event=0x0014
    l1i_cache_refill: event=0x0001
    l1i_tlb_refill: event=0x0002
    l2d_cache: event=0x0016
    l2d_cache_refill: event=0x0017
    l2d_cache_wb: event=0x0018
    ld_retired: event=0x0006
    mem_access: event=0x0013
    memory_error: event=0x001a
    pc_write_retired: event=0x000c
    st_retired: event=0x0007
    unaligned_ldst_retired: event=0x000f
hip08:
  events:
    br_mis_pred_retired: event=0x0022
    br_retired: event=0x0021
    br_return_retired: event=0x000e
    bus_access: event=0x0019
    bus_cycles: event=0x001d
    cid_write_retired: event=0x000b
    dtlb_walk: event=0x0034
    exc_return: event=0x000a
    exc_taken: event=0x0009
    inst_spec: event=0x001b
    itlb_walk: event=0x0035
    l1d_cache_wb: event=0x0015
    l1d_tlb: event=0x0025
    l1d_tlb_refill: event=0x0005
    l1i_cache: event=0x0014
    l1i_cache_refill: event=0x0001
    l1i_tlb: event=0x0026
    l1i_tlb_refill: event=0x0002
    l2d_cache: event=0x0016
    l2d_cache_refill: event=0x0017
    l2d_cache_wb: event=0x0018
    l2d_tlb: event=0x002f
    l2d_tlb_refill: event=0x002d
    l2i_cache: event=0x0027
    l2i_cache_refill: event=0x0028
    l2i_tlb: event=0x0030
    l2i_tlb_refill: event=0x002e
    ll_cache: event=0x0032
    ll_cache_miss: event=0x0033
    ll_cache_miss_rd: event=0x0037
    ll_cache_rd: event=0x0036
    mem_access: event=0x0013
    memory_error: event=0x001a
    remote_access: event=0x0031
    remote_access_rd: event=0x0038
    sample_collision: event=0x4003
    sample_feed: event=0x4001
    sample_filtrate: event=0x4002
    sample_pop: event=0x4000
    stall_backend: event=0x0024
    stall_frontend: event=0x0023
    ttbr_write_retired: event=0x001c

power:
  formats:
    pmcxsel: config:0-7
    pmc: config:16-19
power-thresholds:
  formats:
    mark: config:8
    combine: config:10-11
    unit: config:12-15
    cache_sel: config:20-23
    sample_mode: config:24-28
    thresh_sel: config:29-31
    thresh_stop: config:32-35
    thresh_start: config:36-39
    thresh_cmp: config:40-49
power8:
  formats: {event: "config:0-49", combine: "config:11"}
  events:
    branch-instructions: event=0x10068
    branch-misses: event=0x400f6
    cache-misses: event=0x3e054
    cache-references: event=0x100ee
    cpu-cycles: event=0x1e
    instructions: event=0x02
    mem_access: event=0x10401e0
    stalled-cycles-backend: event=0x4000a
    stalled-cycles-frontend: event=0x100f8
    L1-dcache-load-misses: event=0x3e054
    L1-dcache-loads: event=0x100ee
    L1-dcache-prefetches: event=0xd8b8
    L1-dcache-store-misses: event=0x300f0
    L1-icache-load-misses: event=0x200fd
    L1-icache-loads: event=0x4080
    L1-icache-prefetches: event=0x408e
    LLC-load-misses: event=0x300fe
    LLC-loads: event=0x4c042
    LLC-prefetches: event=0x4e052
    LLC-store-misses: event=0x17082
    LLC-stores: event=0x17080
    branch-load-misses: event=0x400f6
    branch-loads: event=0x10068
    dTLB-load-misses: event=0x300fc
    iTLB-load-misses: event=0x400fc
power9:
  formats: {event: "config:0-51", sdar_mode: "config:50-51"}
  events:
    branch-instructions: event=0x4d05e
    branch-misses: event=0x400f6
    cache-misses: event=0x2c04e
    cache-references: event=0x100fc
    cpu-cycles: event=0x1e
    instructions: event=0x02
    mem-loads: event=0x34340401e0
    mem-stores: event=0x343c0401e0
    stalled-cycles-backend: event=0x1e054
    stalled-cycles-frontend: event=0x100f8
    L1-dcache-load-misses: event=0x2c04e
    L1-dcache-loads: event=0x100fc
    L1-dcache-prefetches: event=0x20054
    L1-dcache-store-misses: event=0x300f0
    L1-icache-load-misses: event=0x200fd
    L1-icache-loads: event=0x4080
    L1-icache-prefetches: event=0x488c
    LLC-load-misses: event=0x300fe
    LLC-loads: event=0x4c042
    LLC-prefetches: event=0x4e052
    branch-load-misses: event=0x400f6
    branch-loads: event=0x4d05e
    dTLB-load-misses: event=0x300fc
    iTLB-load-misses: event=0x400fc
power10:
  formats:
    event: config:0-59
    radix_scope: config:9
    cache_sel: config:20-21
    sdar_mode: config:22-23
    l2l3_sel: config:40-44
    src_sel: config:45-46
    invert_bit: config:47
    src_mask: config:48-53
    src_match: config:54-59
    thresh_cmp: config1:0-17
  events:
    branch-instructions: event=0x2f04a
    branch-load-misses: event=0x400f6
    branch-loads: event=0x4d05e
    branch-misses: event=0x3e098
    cache-misses: event=0x400f0
    cache-references: event=0x100fc
    cpu-cycles: event=0x600f4
    dTLB-load-misses: event=0x300fc
    instructions: event=0x500fa
    iTLB-load-misses: event=0x400fc
    L1-dcache-load-misses: event=0x3e054
    L1-dcache-loads: event=0x100fc
    L1-dcache-prefetches: event=0x1002c
    L1-dcache-store-misses: event=0x300f0
    L1-icache-load-misses: event=0x200fc
    L1-icache-loads: event=0x4080
    L1-icache-prefetches: event=0x40a0
    LLC-load-misses: event=0x300fe
    LLC-loads: event=0x1340000001c040
    LLC-prefetches: event=0x100000016080
    LLC-store-misses: event=0x26880
    LLC-stores: event=0x10000046080
    mem-loads: event=0x35340401e0
    mem-stores: event=0x353c0401e0
power-compat:
  formats: {event: "config:0-19"}
  events:
    branch-misses: event=0x400f6
    cache-misses: event=0x400f0
    cpu-cycles: event=0x600f4
    instructions: event=0x500fa
    stalled-cycles-frontend: event=0x100f8
    L1-dcache-load-misses: event=0x400f0
    L1-dcache-store-misses: event=0x300f0
    L1-icache-load-misses: event=0x200fc
    LLC-load-misses: event=0x300fe
    branch-load-misses: event=0x400f6
    dTLB-load-misses: event=0x300fc
    iTLB-load-misses: event=0x400fc

s390: {formats: {event: "config:0-63"}}
riscv: {formats: {event: "config:0-55", firmware: "config:62-63"}}
