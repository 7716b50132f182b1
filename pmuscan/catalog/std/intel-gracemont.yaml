# Gracemont, after Intel's TMA: five slots a cycle. The thresholds are those for E-cores.
- ArchStdEvent: std.frontend_bound
  MetricExpr: topdown_fe_bound.all / (5 * cpu_clk_unhalted.core)
  MetricThreshold: std.frontend_bound > 0.2
- ArchStdEvent: std.bad_speculation
  MetricExpr: 1 - std.frontend_bound - std.backend_bound - std.retiring
- ArchStdEvent: std.backend_bound
  MetricExpr: topdown_be_bound.all / (5 * cpu_clk_unhalted.core)
  MetricThreshold: std.backend_bound > 0.1
- ArchStdEvent: std.retiring
  MetricExpr: topdown_retiring.all / (5 * cpu_clk_unhalted.core)
  MetricThreshold: std.retiring > 0.75
