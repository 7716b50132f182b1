version: 1
description: Arm Neoverse N1 server, 16 cores, with a CMN-600 mesh and SPE
cpuid: 0x00000000413fd0c1
cpus: 0-15
pmus:
  armv8_pmuv3_0:
    cpus: 0-15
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
  arm_spe_0:
    cpumask: 0-15
    caps:
      arch_inst: 0
      count_size: 12
      ernd: 1
      event_filter: 0xffff0000ff00f0aa
      min_interval: 1024
    formats:
      ts_enable: config:0
      pa_enable: config:1
      pct_enable: config:2
      jitter: config:16
      branch_filter: config:32
      load_filter: config:33
      store_filter: config:34
      event_filter: config1:0-63
      min_latency: config2:0-11
  arm_cmn_0:
    cpumask: 0
    identifier: 43405
    formats:
      type: config:0-15
      eventid: config:16-26
      filter: config:27-30
      occupid: config:27-30
      wp_combine: config:27-30
      bynodeid: config:31
      nodeid: config:32-47
      wp_dev_sel: config:48-50
      filter2: config:48-51
      wp_chn_sel: config:51-55
      wp_grp: config:56-57
      wp_exclusive: config:58
      wp_val: config1:0-63
      wp_mask: config2:0-63
    events:
      dtc_cycles: type=0x3
      hnf_cache_miss: type=0x5,eventid=0x1
      watchpoint_down: type=0x7770,eventid=0x2,wp_dev_sel=?,wp_chn_sel=?,wp_grp=?,wp_val=?,wp_mask=?
      watchpoint_up: type=0x7770,eventid=0x0,wp_dev_sel=?,wp_chn_sel=?,wp_grp=?,wp_val=?,wp_mask=?
