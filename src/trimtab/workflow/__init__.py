"""What the Snakefile needs to know, and the manifest of a run."""

__all__ = ["SNAKEFILE"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from trimtab.workflow.bundle import SNAKEFILE
else:
    # Every job's client imports this package, and would spend most of its time on `bundle` or on `typing`.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from trimtab.workflow import bundle

        return getattr(bundle, name)
