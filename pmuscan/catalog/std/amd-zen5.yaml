# Zen 5 and Zen 6, after AMD's pipeline utilization analysis: eight slots a cycle. The slots that the other thread of
# the core takes are in none of the four.
- ArchStdEvent: std.frontend_bound
  MetricExpr: de_no_dispatch_per_slot.no_ops_from_frontend / (8 * ls_not_halted_cyc)
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (de_src_op_disp.all - ex_ret_ops) / (8 * ls_not_halted_cyc)
- ArchStdEvent: std.backend_bound
  MetricExpr: de_no_dispatch_per_slot.backend_stalls / (8 * ls_not_halted_cyc)
- ArchStdEvent: std.retiring
  MetricExpr: ex_ret_ops / (8 * ls_not_halted_cyc)
