# Intel's E-cores since Goldmont have no event for the lines that they bring into the level 1 data cache.
- ArchStdEvent: std.l1d_mpki
  BriefDescription: Level 1 data cache misses per thousand instructions; on this core, of completed loads only
  MetricExpr: mem_load_uops_retired.l1_miss / instructions
  MetricUnavailable: no event of this CPU is known to count level 1 data cache misses
- ArchStdEvent: std.l2_mpki
  MetricExpr: >-
    l2_request.miss / instructions if has_event(l2_request.miss) else
    mem_load_uops_retired.l2_miss / instructions if has_event(mem_load_uops_retired.l2_miss) else
    NaN
  MetricUnavailable: no event of this CPU is known to count level 2 cache misses
