"""What the Snakefile needs to know, and the manifest of a run."""

from trimtab.workflow.bundle import SNAKEFILE

__all__ = ["SNAKEFILE"]
