"""Imbalance metrics: pure functions over the Tasks table."""
