"""Runs with counts: their two CPIs, their groups, and the CPI2 detector."""
