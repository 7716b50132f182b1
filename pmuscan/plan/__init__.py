"""What a PMU's counters can take, and the packing of events into groups. It reads a root, and opens no event."""
