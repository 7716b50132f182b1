# Neoverse V3, after Arm's telemetry specification. The cycles that follow a flush move from the front end's share to
# bad speculation.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    (stall_slot_frontend / 10 - stall_frontend_flush) / cpu_cycles
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (1 - op_retired / op_spec) * (1 - stall_slot / (10 * cpu_cycles)) + stall_frontend_flush / cpu_cycles
