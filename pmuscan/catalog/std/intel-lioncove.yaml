# Lion Cove and later P-cores, after Intel's TMA; the files for earlier ones add their corrections to this. A virtual
# machine has no metrics register, and there the same shares come from general counters, as in Intel's PerfSpect.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    topdown\-fe\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    if #metrics_register else idq_bubbles.core / topdown.slots_p
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    topdown\-bad\-spec / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    if #metrics_register else max(1 - std.frontend_bound - std.backend_bound - std.retiring, 0)
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    topdown\-be\-bound / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    if #metrics_register else topdown.backend_bound_slots / topdown.slots_p
- ArchStdEvent: std.retiring
  MetricExpr: >-
    topdown\-retiring / (topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)
    if #metrics_register else uops_retired.slots / topdown.slots_p
