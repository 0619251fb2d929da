"""Seeded trials of what Spillway promises. Each runs inside a lab: see docs/reference/lab.md."""
