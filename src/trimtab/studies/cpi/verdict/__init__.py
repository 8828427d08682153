"""Which CPI holds still when only the clock changes."""
