"""Say which CPI (cycles per instruction) to watch. The right one shows interference, and ignores the clock."""
