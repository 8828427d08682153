"""Analysing a long trace of ranks in windows of time."""
