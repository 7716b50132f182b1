# Ice Lake, Tiger Lake and Rocket Lake, after Intel's TMA. It moves dropped uops out of the front end's share, and
# five slots for each pipeline clear into the back end's.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    topdown\-fe\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    - int_misc.uop_dropping / slots
    if #metrics_register else (idq_uops_not_delivered.core - int_misc.uop_dropping) / topdown.slots_p
- ArchStdEvent: std.bad_speculation
  MetricExpr: max(1 - std.frontend_bound - std.backend_bound - std.retiring, 0)
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    topdown\-be\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    + 5 * int_misc.clears_count / slots
    if #metrics_register else topdown.backend_bound_slots / topdown.slots_p
