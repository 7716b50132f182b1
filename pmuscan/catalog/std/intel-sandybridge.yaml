# Sandy Bridge to Cascade Lake, after Intel's TMA. A core has four slots a cycle. Its two threads share them, so a
# thread that is counted without its sibling gets an estimate of its part.
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    idq_uops_not_delivered.core /
    (4 * (cpu_clk_unhalted.thread / 2 * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)
    if #core_wide < 1 else cpu_clk_unhalted.thread_any / 2 if #smt_on else cpu_clk_unhalted.thread))
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (uops_issued.any - uops_retired.retire_slots
    + 4 * (int_misc.recovery_cycles_any / 2 if #smt_on else int_misc.recovery_cycles)) /
    (4 * (cpu_clk_unhalted.thread / 2 * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)
    if #core_wide < 1 else cpu_clk_unhalted.thread_any / 2 if #smt_on else cpu_clk_unhalted.thread))
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    1 - (idq_uops_not_delivered.core + uops_issued.any
    + 4 * (int_misc.recovery_cycles_any / 2 if #smt_on else int_misc.recovery_cycles)) /
    (4 * (cpu_clk_unhalted.thread / 2 * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)
    if #core_wide < 1 else cpu_clk_unhalted.thread_any / 2 if #smt_on else cpu_clk_unhalted.thread))
- ArchStdEvent: std.retiring
  MetricExpr: >-
    uops_retired.retire_slots /
    (4 * (cpu_clk_unhalted.thread / 2 * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk)
    if #core_wide < 1 else cpu_clk_unhalted.thread_any / 2 if #smt_on else cpu_clk_unhalted.thread))
