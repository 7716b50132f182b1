"""Arm SPE in a recording: its metadata record, and the data source of a load or store."""
