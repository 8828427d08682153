"""The output of `perf stat`."""
