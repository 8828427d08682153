"""Counts that were only watched: for each scope the CPI to alert on, its threshold, and its incidents."""
