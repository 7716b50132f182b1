# Any Arm core, by the architecture's common events. The top-down shares are those of Arm's Server Base System
# Architecture. The bytes that a memory controller's event stands for are its vendor's.
- ArchStdEvent: std.branch_miss_rate
  MetricExpr: >-
    br_mis_pred_retired / br_retired if has_event(br_mis_pred_retired) & has_event(br_retired) else
    branch\-misses / branches
- ArchStdEvent: std.l1d_mpki
  MetricExpr: l1d_cache_refill / instructions
  MetricUnavailable: this core does not implement the event l1d_cache_refill
- ArchStdEvent: std.l1i_mpki
  MetricExpr: l1i_cache_refill / instructions
  MetricUnavailable: this core does not implement the event l1i_cache_refill
- ArchStdEvent: std.l2_mpki
  MetricExpr: l2d_cache_refill / instructions
  MetricUnavailable: this core does not implement the event l2d_cache_refill
- ArchStdEvent: std.llc_mpki
  MetricExpr: ll_cache_miss_rd / instructions
  MetricUnavailable: this core does not implement the event ll_cache_miss_rd
- ArchStdEvent: std.dtlb_mpki
  MetricExpr: dtlb_walk / instructions
  MetricUnavailable: this core does not implement the event dtlb_walk
- ArchStdEvent: std.itlb_mpki
  MetricExpr: itlb_walk / instructions
  MetricUnavailable: this core does not implement the event itlb_walk
- ArchStdEvent: std.frontend_bound
  MetricExpr: >-
    stall_slot_frontend / (#slots * cpu_cycles)
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.bad_speculation
  MetricExpr: >-
    (1 - op_retired / op_spec) * (1 - stall_slot / (#slots * cpu_cycles))
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.backend_bound
  MetricExpr: >-
    stall_slot_backend / (#slots * cpu_cycles)
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.retiring
  MetricExpr: >-
    op_retired / op_spec * (1 - stall_slot / (#slots * cpu_cycles))
  MetricUnavailable: this core's width is not known (caps/slots), or it lacks the events that account for its slots
- ArchStdEvent: std.frontend_stalled_cycles
  MetricExpr: stall_frontend / cpu_cycles
  MetricUnavailable: this core does not implement the event stall_frontend
- ArchStdEvent: std.backend_stalled_cycles
  MetricExpr: stall_backend / cpu_cycles
  MetricUnavailable: this core does not implement the event stall_backend
- ArchStdEvent: std.memory_bandwidth_read
  MetricExpr: >-
    64 * ali_drw@hif_rd@ / duration_time if has_event(ali_drw@hif_rd@) else
    32 * nvidia_scf_pmu@cmem_rd_data@ / duration_time if has_event(nvidia_scf_pmu@cmem_rd_data@) else
    imx8_ddr0@axid\-read\,axi_mask\=0xffff\,axi_id\=0@ / duration_time if has_event(imx8mp_ddr.read_cycles) else
    16 * imx8mm_ddr.read_cycles / duration_time if has_event(imx8mm_ddr.read_cycles) else
    8 * imx8mn_ddr.read_cycles / duration_time if has_event(imx8mn_ddr.read_cycles) else
    16 * imx8mq_ddr.read_cycles / duration_time if has_event(imx8mq_ddr.read_cycles) else
    NaN
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
- ArchStdEvent: std.memory_bandwidth_write
  MetricExpr: >-
    64 * (ali_drw@hif_wr@ + ali_drw@hif_rmw@) / duration_time if has_event(ali_drw@hif_wr@) else
    nvidia_scf_pmu@cmem_wr_total_bytes@ / duration_time if has_event(nvidia_scf_pmu@cmem_wr_total_bytes@) else
    imx8_ddr0@axid\-write\,axi_mask\=0xffff\,axi_id\=0@ / duration_time if has_event(imx8mp_ddr.write_cycles) else
    16 * imx8mm_ddr.write_cycles / duration_time if has_event(imx8mm_ddr.write_cycles) else
    8 * imx8mn_ddr.write_cycles / duration_time if has_event(imx8mn_ddr.write_cycles) else
    16 * imx8mq_ddr.write_cycles / duration_time if has_event(imx8mq_ddr.write_cycles) else
    NaN
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
