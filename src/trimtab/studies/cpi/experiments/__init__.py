"""Antagonists, multiplexing, and the CPI2 detector."""
