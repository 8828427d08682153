"""Compute imbalance over time, and name the stragglers."""
