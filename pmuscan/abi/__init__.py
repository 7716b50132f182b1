"""The kernel's vocabulary: perf_event_attr, format fields, terms, CPU lists and ids, and PMU names."""

# enum perf_type_id: the values of an attr's `type` that are the same on every machine.
HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW, BREAKPOINT = range(6)
