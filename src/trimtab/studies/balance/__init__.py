"""Find a better placement of objects for each phase (time step) of a trace, with its loads known in advance."""
