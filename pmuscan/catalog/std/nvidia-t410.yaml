# NVIDIA's Olympus core, after NVIDIA's metrics. It counts the slots that a thread is entitled to, as SMT divides
# them.
- ArchStdEvent: std.frontend_bound
  MetricExpr: stall_slot_frontend_without_mispred / cpu_slot
- ArchStdEvent: std.bad_speculation
  MetricExpr: 1 - std.frontend_bound - std.backend_bound - std.retiring
- ArchStdEvent: std.backend_bound
  MetricExpr: stall_slot_backend / cpu_slot
- ArchStdEvent: std.retiring
  MetricExpr: op_retired / op_spec * (1 - stall_slot / cpu_slot)
