"""The manifest of a run, checking it, and packing it for reviewers."""
