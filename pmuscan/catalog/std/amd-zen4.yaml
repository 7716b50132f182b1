# Zen 4, after AMD's pipeline utilization analysis: six slots a cycle. The slots that the other thread of the core
# takes are in none of the four.
- ArchStdEvent: std.frontend_bound
  MetricExpr: de_no_dispatch_per_slot.no_ops_from_frontend / (6 * ls_not_halted_cyc)
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (de_src_op_disp.all - ex_ret_ops) / (6 * ls_not_halted_cyc)
- ArchStdEvent: std.backend_bound
  MetricExpr: de_no_dispatch_per_slot.backend_stalls / (6 * ls_not_halted_cyc)
- ArchStdEvent: std.retiring
  MetricExpr: ex_ret_ops / (6 * ls_not_halted_cyc)
# Linux has amd_umc since 6.8. The Data Fabric counts the 64-byte beats of the processors at each of twelve channels.
- ArchStdEvent: std.memory_bandwidth_read
  MetricExpr: >-
    64 * umc_cas_cmd.rd / duration_time if has_event(umc_cas_cmd.rd) else
    64 * (local_processor_read_data_beats_cs0 + local_processor_read_data_beats_cs1
    + local_processor_read_data_beats_cs2 + local_processor_read_data_beats_cs3
    + local_processor_read_data_beats_cs4 + local_processor_read_data_beats_cs5
    + local_processor_read_data_beats_cs6 + local_processor_read_data_beats_cs7
    + local_processor_read_data_beats_cs8 + local_processor_read_data_beats_cs9
    + local_processor_read_data_beats_cs10 + local_processor_read_data_beats_cs11
    + remote_processor_read_data_beats_cs0 + remote_processor_read_data_beats_cs1
    + remote_processor_read_data_beats_cs2 + remote_processor_read_data_beats_cs3
    + remote_processor_read_data_beats_cs4 + remote_processor_read_data_beats_cs5
    + remote_processor_read_data_beats_cs6 + remote_processor_read_data_beats_cs7
    + remote_processor_read_data_beats_cs8 + remote_processor_read_data_beats_cs9
    + remote_processor_read_data_beats_cs10 + remote_processor_read_data_beats_cs11
    ) / duration_time
  MetricUnavailable: this machine has neither amd_umc nor amd_df, the PMUs that count memory traffic
- ArchStdEvent: std.memory_bandwidth_write
  MetricExpr: >-
    64 * umc_cas_cmd.wr / duration_time if has_event(umc_cas_cmd.wr) else
    64 * (local_processor_write_data_beats_cs0 + local_processor_write_data_beats_cs1
    + local_processor_write_data_beats_cs2 + local_processor_write_data_beats_cs3
    + local_processor_write_data_beats_cs4 + local_processor_write_data_beats_cs5
    + local_processor_write_data_beats_cs6 + local_processor_write_data_beats_cs7
    + local_processor_write_data_beats_cs8 + local_processor_write_data_beats_cs9
    + local_processor_write_data_beats_cs10 + local_processor_write_data_beats_cs11
    + remote_processor_write_data_beats_cs0 + remote_processor_write_data_beats_cs1
    + remote_processor_write_data_beats_cs2 + remote_processor_write_data_beats_cs3
    + remote_processor_write_data_beats_cs4 + remote_processor_write_data_beats_cs5
    + remote_processor_write_data_beats_cs6 + remote_processor_write_data_beats_cs7
    + remote_processor_write_data_beats_cs8 + remote_processor_write_data_beats_cs9
    + remote_processor_write_data_beats_cs10 + remote_processor_write_data_beats_cs11
    ) / duration_time
  MetricUnavailable: this machine has neither amd_umc nor amd_df, the PMUs that count memory traffic
