# What the kernel's generic events give on any CPU, and why the rest is unavailable where no later file has it.
- ArchStdEvent: std.ipc
  MetricExpr: instructions / cycles
- ArchStdEvent: std.clock_rate
  MetricExpr: cycles / task\-clock
- ArchStdEvent: std.branch_miss_rate
  MetricExpr: branch\-misses / branches
- ArchStdEvent: std.l1d_mpki
  MetricUnavailable: no event of this CPU is known to count level 1 data cache misses
- ArchStdEvent: std.l1i_mpki
  MetricUnavailable: no event of this CPU is known to count level 1 instruction cache misses
- ArchStdEvent: std.l2_mpki
  MetricUnavailable: no event of this CPU is known to count level 2 cache misses
- ArchStdEvent: std.llc_mpki
  MetricUnavailable: no event of this CPU is known to count last-level cache misses
- ArchStdEvent: std.dtlb_mpki
  MetricUnavailable: no event of this CPU is known to count page walks for data
- ArchStdEvent: std.itlb_mpki
  MetricUnavailable: no event of this CPU is known to count page walks for instructions
- ArchStdEvent: std.frontend_bound
  MetricUnavailable: this CPU is not known to account for its pipeline slots
- ArchStdEvent: std.bad_speculation
  MetricUnavailable: this CPU is not known to account for its pipeline slots
- ArchStdEvent: std.backend_bound
  MetricUnavailable: this CPU is not known to account for its pipeline slots
- ArchStdEvent: std.retiring
  MetricUnavailable: this CPU is not known to account for its pipeline slots
- ArchStdEvent: std.frontend_stalled_cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the front end
- ArchStdEvent: std.backend_stalled_cycles
  MetricUnavailable: no event of this CPU is known to count the cycles stalled in the back end
- ArchStdEvent: std.memory_bandwidth_read
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
- ArchStdEvent: std.memory_bandwidth_write
  MetricUnavailable: this machine has no memory controller PMU that is known to count reads and writes apart
- ArchStdEvent: std.package_power
  MetricExpr: power@energy\-pkg@ / 4294967296 / duration_time
  MetricUnavailable: this machine has no RAPL counter for its packages (power/energy-pkg/)
