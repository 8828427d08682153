"""A trace of ranks as calls and their dependencies, which can be replayed."""
