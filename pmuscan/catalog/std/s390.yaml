# IBM Z. A write to a level 1 cache's directory is a miss, as in IBM's own miss rate.
- ArchStdEvent: std.branch_miss_rate
  MetricUnavailable: this CPU's counter facility is not known to count all branches and their misses
- ArchStdEvent: std.l1d_mpki
  MetricExpr: l1d_dir_writes / instructions
- ArchStdEvent: std.l1i_mpki
  MetricExpr: l1i_dir_writes / instructions
