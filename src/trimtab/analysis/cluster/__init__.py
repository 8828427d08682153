"""A cluster's trace, cut into windows of time."""
