"""The library that records an MPI program: its source, its table of calls, its build, and its launch."""
