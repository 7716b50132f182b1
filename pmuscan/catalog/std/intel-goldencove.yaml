# Golden Cove to Redwood Cove, after Intel's TMA. It moves dropped uops from the front end's share to bad speculation.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    topdown\-fe\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    - int_misc.uop_dropping / slots
  MetricUnavailable: >-
    the kernel offers no top-down events for this CPU, as in most virtual machines and before Sandy Bridge
- ArchStdEvent: std.bad_speculation
  MetricExpr: max(1 - std.frontend_bound - std.backend_bound - std.retiring, 0)
  MetricUnavailable: >-
    the kernel offers no top-down events for this CPU, as in most virtual machines and before Sandy Bridge
