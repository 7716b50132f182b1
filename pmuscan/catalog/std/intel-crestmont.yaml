# Crestmont, after Intel's TMA: six slots a cycle. The thresholds are those for E-cores.
- ArchStdEvent: std.frontend_bound
  MetricExpr: topdown_fe_bound.all_p / (6 * cpu_clk_unhalted.core)
  MetricThreshold: std.frontend_bound > 0.2
- ArchStdEvent: std.bad_speculation
  MetricExpr: topdown_bad_speculation.all_p / (6 * cpu_clk_unhalted.core)
- ArchStdEvent: std.backend_bound
  MetricExpr: topdown_be_bound.all_p / (6 * cpu_clk_unhalted.core)
  MetricThreshold: std.backend_bound > 0.1
- ArchStdEvent: std.retiring
  MetricExpr: topdown_retiring.all_p / (6 * cpu_clk_unhalted.core)
  MetricThreshold: std.retiring > 0.75
