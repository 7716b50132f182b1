"""Metric formulas: parsed, bound to a machine's events, and evaluated."""
