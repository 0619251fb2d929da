"""Seeded trials of what Spillway promises. Each runs inside a lab: see docs/lab.md."""
