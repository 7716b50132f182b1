"""Readings and reports: their text, their JSON, and the top-down tree."""
