"""Joins a machine's PMUs to the event tables: event syntax, encoding, decoding, explanations and metrics."""
