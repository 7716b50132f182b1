"""enum perf_type_id: the values of an attr's `type` that are the same on every machine."""

HARDWARE, SOFTWARE, TRACEPOINT, HW_CACHE, RAW, BREAKPOINT = range(6)
