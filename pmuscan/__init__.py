"""Tells what a Linux machine can count, and exactly how."""

from pmuscan.machine import Machine, scan

__all__ = ["Machine", "scan"]
