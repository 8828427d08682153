"""Busy time by resource, in equal steps of time. docs/metrics.md defines the figures."""
