# Kunpeng 920, after HiSilicon's metrics: four slots a cycle.
- ArchStdEvent: std.frontend_bound
  MetricExpr: fetch_bubble / (4 * cpu_cycles)
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (inst_spec - inst_retired) / (4 * cpu_cycles)
- ArchStdEvent: std.backend_bound
  MetricExpr: 1 - std.frontend_bound - std.bad_speculation - std.retiring
- ArchStdEvent: std.retiring
  MetricExpr: inst_retired / (4 * cpu_cycles)
