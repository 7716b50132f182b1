"""Event specs to perf_event_attr and back: syntax, bits, modifiers, groups, and the drivers' rules."""
