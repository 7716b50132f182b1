# POWER8 and later.
- ArchStdEvent: std.l1d_mpki
  BriefDescription: Level 1 data cache misses per thousand instructions; on this core, of loads only
  MetricExpr: l1\-dcache\-load\-misses / instructions
- ArchStdEvent: std.l1i_mpki
  MetricExpr: l1\-icache\-load\-misses / instructions
- ArchStdEvent: std.l2_mpki
  BriefDescription: Level 2 cache misses per thousand instructions; on this core, of loads only
  MetricExpr: pm_data_from_l2miss / instructions
  MetricUnavailable: no event of this CPU is known to count level 2 cache misses
- ArchStdEvent: std.llc_mpki
  BriefDescription: Last-level cache misses per thousand instructions; on this core, of loads only
  MetricExpr: llc\-load\-misses / instructions
- ArchStdEvent: std.dtlb_mpki
  MetricExpr: dtlb\-load\-misses / instructions
- ArchStdEvent: std.itlb_mpki
  MetricExpr: itlb\-load\-misses / instructions
- ArchStdEvent: std.frontend_stalled_cycles
  MetricExpr: stalled\-cycles\-frontend / cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the front end
- ArchStdEvent: std.backend_stalled_cycles
  MetricExpr: stalled\-cycles\-backend / cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the back end
