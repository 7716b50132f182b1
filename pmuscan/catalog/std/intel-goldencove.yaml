# Golden Cove to Redwood Cove, after Intel's TMA. It moves dropped uops from the front end's share to bad speculation.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    topdown\-fe\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    - int_misc.uop_dropping / slots
    if #metrics_register else (idq_bubbles.core - int_misc.uop_dropping) / topdown.slots_p
- ArchStdEvent: std.bad_speculation
  MetricExpr: max(1 - std.frontend_bound - std.backend_bound - std.retiring, 0)
