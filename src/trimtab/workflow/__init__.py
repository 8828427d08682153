"""What the Snakefile needs to know, and the manifest of a run."""
