"""Which events a machine has, and why: joins its PMUs to the event tables."""
