"""The kernel's vocabulary: perf_event_attr, format fields, terms, CPU lists and ids, and PMU names."""
