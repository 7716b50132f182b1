"""Asks the running kernel: perf_event_open, permissions and cpusets."""
