# AmpereOne, after Ampere's metrics. Its count of the front end's stalled slots is wrong (erratum AC03_CPU_29), so
# that share is what the other three leave.
- ArchStdEvent: std.frontend_bound
  MetricExpr: 1 - std.bad_speculation - std.backend_bound - std.retiring
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (op_spec - op_retired) / (#slots * cpu_cycles)
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.retiring
  MetricExpr: >-
    op_retired / (#slots * cpu_cycles)
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
