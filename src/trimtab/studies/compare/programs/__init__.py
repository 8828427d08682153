"""Before and after, for results of a CPI study."""
