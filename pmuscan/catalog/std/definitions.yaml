# What each std metric means. The other files here name these with ArchStdEvent, and add a CPU's formula. The four
# top-down metrics are level 1 of Ahmad Yasin's method ("A Top-Down Method for Performance Analysis and Counters
# Architecture", ISPASS 2014), and their thresholds are Intel's. docs/std.md says more.
- MetricName: std.ipc
  BriefDescription: Instructions completed per clock cycle (IPC)
  MetricGroup: std;std_default
  ScaleUnit: 1per cycle
- MetricName: std.clock_rate
  BriefDescription: >-
    Clock frequency: cycles per second of CPU time, to which an idle CPU adds time but no cycles
  MetricGroup: std;std_default
  ScaleUnit: 1GHz
- MetricName: std.branch_miss_rate
  BriefDescription: Share of branches that were mispredicted
  MetricGroup: std;std_default
  ScaleUnit: 100%
- MetricName: std.l1d_mpki
  BriefDescription: Level 1 data cache misses per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.l1i_mpki
  BriefDescription: Level 1 instruction cache misses per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.l2_mpki
  BriefDescription: Level 2 cache misses per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.llc_mpki
  BriefDescription: Last-level cache misses per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.dtlb_mpki
  BriefDescription: Data TLB misses that needed a page walk, per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.itlb_mpki
  BriefDescription: Instruction TLB misses that needed a page walk, per thousand instructions
  MetricGroup: std
  ScaleUnit: 1e3per 1k instr
- MetricName: std.frontend_bound
  BriefDescription: Share of pipeline slots left empty because fetch and decode supplied no work
  MetricGroup: std;std_topdown
  ScaleUnit: 100%
  MetricThreshold: std.frontend_bound > 0.15
- MetricName: std.bad_speculation
  BriefDescription: Share of pipeline slots spent on work that was thrown away, as after a mispredicted branch
  MetricGroup: std;std_topdown
  ScaleUnit: 100%
  MetricThreshold: std.bad_speculation > 0.15
- MetricName: std.backend_bound
  BriefDescription: Share of pipeline slots left empty because execution or memory could take no more work
  MetricGroup: std;std_topdown
  ScaleUnit: 100%
  MetricThreshold: std.backend_bound > 0.2
- MetricName: std.retiring
  BriefDescription: Share of pipeline slots that did useful work
  MetricGroup: std;std_topdown
  ScaleUnit: 100%
  MetricThreshold: std.retiring > 0.7
- MetricName: std.frontend_stalled_cycles
  BriefDescription: Share of cycles in which nothing was issued because fetch and decode supplied no work
  MetricGroup: std_stalls
  ScaleUnit: 100%
- MetricName: std.backend_stalled_cycles
  BriefDescription: Share of cycles in which nothing was issued because execution or memory could take no more work
  MetricGroup: std_stalls
  ScaleUnit: 100%
- MetricName: std.memory_bandwidth_read
  BriefDescription: >-
    Memory bandwidth: data read from DRAM by the whole machine
  MetricGroup: std
  ScaleUnit: 1e-6MB/s
- MetricName: std.memory_bandwidth_write
  BriefDescription: >-
    Memory bandwidth: data written to DRAM by the whole machine
  MetricGroup: std
  ScaleUnit: 1e-6MB/s
- MetricName: std.package_power
  BriefDescription: Power that the CPU packages draw, by their own estimate of energy
  MetricGroup: std
  ScaleUnit: 1W
