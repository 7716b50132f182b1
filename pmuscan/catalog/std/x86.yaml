# Any x86 CPU, by the events that it has. The top-down shares serve every core that has the kernel's four top-down
# events and no formula of its own. The memory controller events count 64-byte lines.
- ArchStdEvent: std.l1d_mpki
  MetricExpr: >-
    l1d.l1_replacement / instructions if has_event(l1d.l1_replacement) else
    l1d.replacement / instructions if has_event(l1d.replacement) else
    l1d.repl / instructions if has_event(l1d.repl) else
    NaN
  MetricUnavailable: no event of this CPU is known to count level 1 data cache misses
- ArchStdEvent: std.l1i_mpki
  MetricExpr: >-
    l2_rqsts.all_code_rd / instructions if has_event(l2_rqsts.all_code_rd) else
    l1i.misses / instructions if has_event(l1i.misses) else
    icache.misses / instructions if has_event(icache.misses) else
    NaN
  MetricUnavailable: no event of this CPU is known to count level 1 instruction cache misses
- ArchStdEvent: std.l2_mpki
  MetricExpr: >-
    l2_lines_in.all / instructions if has_event(l2_lines_in.all) else
    l2_lines_in.self.any / instructions if has_event(l2_lines_in.self.any) else
    l2_lines_in.any / instructions if has_event(l2_lines_in.any) else
    NaN
  MetricUnavailable: no event of this CPU is known to count level 2 cache misses
- ArchStdEvent: std.llc_mpki
  MetricExpr: longest_lat_cache.miss / instructions
  MetricUnavailable: no event of this CPU is known to count last-level cache misses
- ArchStdEvent: std.dtlb_mpki
  MetricExpr: >-
    (dtlb_store_misses.walk_completed + dtlb_load_misses.walk_completed) / instructions
    if has_event(dtlb_store_misses.walk_completed) else
    dtlb_misses.walk_completed / instructions if has_event(dtlb_misses.walk_completed) else
    page_walks.d_side_walks / instructions if has_event(page_walks.d_side_walks) else
    NaN
  MetricUnavailable: no event of this CPU is known to count page walks for data
- ArchStdEvent: std.itlb_mpki
  MetricExpr: >-
    itlb_misses.walk_completed / instructions if has_event(itlb_misses.walk_completed) else
    page_walks.i_side_walks / instructions if has_event(page_walks.i_side_walks) else
    NaN
  MetricUnavailable: no event of this CPU is known to count page walks for instructions
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    topdown\-fe\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
  MetricUnavailable: the kernel offers no top-down events for this CPU
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    topdown\-bad\-spec / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
  MetricUnavailable: the kernel offers no top-down events for this CPU
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    topdown\-be\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
  MetricUnavailable: the kernel offers no top-down events for this CPU
- ArchStdEvent: std.retiring
  MetricExpr: >-
    topdown\-retiring / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
  MetricUnavailable: the kernel offers no top-down events for this CPU
- ArchStdEvent: std.frontend_stalled_cycles
  MetricExpr: stalled\-cycles\-frontend / cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the front end
- ArchStdEvent: std.backend_stalled_cycles
  MetricExpr: stalled\-cycles\-backend / cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the back end
- ArchStdEvent: std.memory_bandwidth_read
  MetricExpr: >-
    64 * unc_m_cas_count.rd / duration_time if has_event(unc_m_cas_count.rd) else
    64 * (unc_m_cas_count_sch0.rd + unc_m_cas_count_sch1.rd) / duration_time if has_event(unc_m_cas_count_sch0.rd) else
    64 * uncore_imc@cas_count_read@ / duration_time if has_event(uncore_imc@cas_count_read@) else
    64 * uncore_imc_free_running@data_read@ / duration_time if has_event(uncore_imc_free_running@data_read@) else
    64 * uncore_imc@data_reads@ / duration_time if has_event(uncore_imc@data_reads@) else
    64 * umc_cas_cmd.rd / duration_time if has_event(umc_cas_cmd.rd) else
    NaN
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
- ArchStdEvent: std.memory_bandwidth_write
  MetricExpr: >-
    64 * unc_m_cas_count.wr / duration_time if has_event(unc_m_cas_count.wr) else
    64 * (unc_m_cas_count_sch0.wr + unc_m_cas_count_sch1.wr) / duration_time if has_event(unc_m_cas_count_sch0.wr) else
    64 * uncore_imc@cas_count_write@ / duration_time if has_event(uncore_imc@cas_count_write@) else
    64 * uncore_imc_free_running@data_write@ / duration_time if has_event(uncore_imc_free_running@data_write@) else
    64 * uncore_imc@data_writes@ / duration_time if has_event(uncore_imc@data_writes@) else
    64 * umc_cas_cmd.wr / duration_time if has_event(umc_cas_cmd.wr) else
    NaN
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
