"""The kernel's vocabulary: perf_event_attr, format fields, terms, CPU lists and ids, and PMU names."""

HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW, BREAKPOINT = range(6)
