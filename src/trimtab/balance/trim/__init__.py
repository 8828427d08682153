"""`trim`: the lowest maximum load for a budget, or the fewest migrations for a load."""
