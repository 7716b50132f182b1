# Ice Lake, Tiger Lake and Rocket Lake, after Intel's TMA. It moves dropped uops out of the front end's share, and
# five slots for each pipeline clear into the back end's.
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
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    topdown\-be\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    + 5 * int_misc.clears_count / slots
  MetricUnavailable: >-
    the kernel offers no top-down events for this CPU, as in most virtual machines and before Sandy Bridge
