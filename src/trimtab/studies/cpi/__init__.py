"""Say which CPI (cycles per instruction) shows interference, and not just a change of clock."""
