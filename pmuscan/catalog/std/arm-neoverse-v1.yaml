# Neoverse V1, after Arm's telemetry specification. Four cycles for each mispredicted branch move from the front end's
# share to bad speculation.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    (stall_slot_frontend / 8 - 4 * br_mis_pred) / cpu_cycles
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (1 - op_retired / op_spec) * (1 - stall_slot / (8 * cpu_cycles)) + 4 * br_mis_pred / cpu_cycles
