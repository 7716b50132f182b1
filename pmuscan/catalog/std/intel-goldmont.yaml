# Goldmont and Goldmont Plus have three slots a cycle. Linux has no metrics for them; these are the events that its
# driver gives for top-down.
- ArchStdEvent: std.frontend_bound
  MetricExpr: uops_not_delivered.any / (3 * cpu_clk_unhalted.core)
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (uops_issued.any - uops_retired.any + issue_slots_not_consumed.recovery) / (3 * cpu_clk_unhalted.core)
- ArchStdEvent: std.backend_bound
  MetricExpr: 1 - std.frontend_bound - std.bad_speculation - std.retiring
- ArchStdEvent: std.retiring
  MetricExpr: uops_retired.any / (3 * cpu_clk_unhalted.core)
