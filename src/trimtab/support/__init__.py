"""Plumbing that every layer uses: options, names, compiled loops, progress and users' own code."""
