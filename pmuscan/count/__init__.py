"""From a request to reports: targets, the schedule, the open counters, runs of a command, and Counter."""
