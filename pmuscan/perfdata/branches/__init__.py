"""Branch stacks in a recording, with their counters."""
