# Every Zen, by the events that it has. AMD's generic cache-misses is no use here, as it counts at level 2.
- ArchStdEvent: std.l1d_mpki
  MetricExpr: >-
    ls_any_fills_from_sys.all / instructions if has_event(ls_any_fills_from_sys.all) else
    l1_data_cache_fills_all / instructions if has_event(l1_data_cache_fills_all) else
    l2_cache_accesses_from_dc_misses / instructions if has_event(l2_cache_accesses_from_dc_misses) else
    NaN
  MetricUnavailable: no event of this CPU is known to count level 1 data cache misses
- ArchStdEvent: std.l1i_mpki
  MetricExpr: l2_request_g1.cacheable_ic_read / instructions
- ArchStdEvent: std.l2_mpki
  MetricExpr: >-
    (l2_cache_req_stat.ic_dc_miss_in_l2 + (
    l2_pf_miss_l2_hit_l3.l2_hwpf + l2_pf_miss_l2_l3.l2_hwpf if has_event(l2_pf_miss_l2_l3.l2_hwpf) else
    l2_pf_miss_l2_hit_l3.all + l2_pf_miss_l2_l3.all if has_event(l2_pf_miss_l2_l3.all) else
    l2_pf_miss_l2_hit_l3 + l2_pf_miss_l2_l3)) / instructions
- ArchStdEvent: std.llc_mpki
  BriefDescription: Last-level cache misses per thousand instructions; on this core, of level 1 data fills only
  MetricExpr: >-
    (ls_any_fills_from_sys.dram_io_all + ls_any_fills_from_sys.remote_cache) / instructions
    if has_event(ls_any_fills_from_sys.dram_io_all) else
    (ls_any_fills_from_sys.mem_io_local + ls_any_fills_from_sys.mem_io_remote
    + ls_any_fills_from_sys.ext_cache_local + ls_any_fills_from_sys.ext_cache_remote) / instructions
  MetricUnavailable: before Zen 3 only the amd_l3 PMU counts all such misses, and it cannot tell whose they are
- ArchStdEvent: std.dtlb_mpki
  MetricExpr: >-
    ls_l1_d_tlb_miss.l2_miss_all / instructions if has_event(ls_l1_d_tlb_miss.l2_miss_all) else
    ls_l1_d_tlb_miss.all_l2_miss / instructions if has_event(ls_l1_d_tlb_miss.all_l2_miss) else
    l2_dtlb_misses / instructions if has_event(l2_dtlb_misses) else
    NaN
  MetricUnavailable: no event of this CPU is known to count page walks for data
- ArchStdEvent: std.itlb_mpki
  MetricExpr: >-
    bp_l1_tlb_miss_l2_tlb_miss.all / instructions if has_event(bp_l1_tlb_miss_l2_tlb_miss.all) else
    l2_itlb_misses / instructions if has_event(l2_itlb_misses) else
    NaN
  MetricUnavailable: no event of this CPU is known to count page walks for instructions
- ArchStdEvent: std.frontend_bound
  MetricUnavailable: >-
    AMD's cores account for their dispatch slots only since Zen 4
- ArchStdEvent: std.bad_speculation
  MetricUnavailable: >-
    AMD's cores account for their dispatch slots only since Zen 4
- ArchStdEvent: std.backend_bound
  MetricUnavailable: >-
    AMD's cores account for their dispatch slots only since Zen 4
- ArchStdEvent: std.retiring
  MetricUnavailable: >-
    AMD's cores account for their dispatch slots only since Zen 4
