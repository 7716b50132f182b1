"""Event tables of every dialect as one entry type, and the rules that say where an entry applies."""
