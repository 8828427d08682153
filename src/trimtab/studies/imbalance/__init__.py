"""Name the rank or worker that holds up a run, and what a fix would gain."""
