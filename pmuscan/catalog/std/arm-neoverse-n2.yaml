# Neoverse N2 and V2, after Arm's telemetry specification. For each mispredicted branch, one cycle of the front end's
# share and three of the back end's move to bad speculation. Before r0p3, an N2 counts one stalled slot too many in
# every cycle.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    (stall_slot_frontend - (cpu_cycles if strcmp_cpuid_str(0x410fd490) > strcmp_cpuid_str(0x410fd493) else 0))
    / (#slots * cpu_cycles) - br_mis_pred / cpu_cycles
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (1 - op_retired / op_spec)
    * (1 - (stall_slot - (cpu_cycles if strcmp_cpuid_str(0x410fd490) > strcmp_cpuid_str(0x410fd493) else 0))
    / (#slots * cpu_cycles)) + 4 * br_mis_pred / cpu_cycles
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    stall_slot_backend / (#slots * cpu_cycles) - 3 * br_mis_pred / cpu_cycles
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.retiring
  MetricExpr: >-
    op_retired / op_spec
    * (1 - (stall_slot - (cpu_cycles if strcmp_cpuid_str(0x410fd490) > strcmp_cpuid_str(0x410fd493) else 0))
    / (#slots * cpu_cycles))
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
