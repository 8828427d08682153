"""Energy at each level of the clock."""
