"""Balance each phase from its recorded placement, with its loads known."""
