"""Drawing figures in one style, the same byte for byte every time."""
