"""Balancers, bounds and replay: pure functions over the Loads table."""
