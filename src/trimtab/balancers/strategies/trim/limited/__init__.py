"""`trim` where a PE's time is more than its load, or its memory is limited. Start reading at `search`."""
