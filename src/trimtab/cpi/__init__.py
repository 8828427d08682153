"""The two CPIs: pure functions over the Counts table."""
