"""Measure this host's clocks. Under mpiexec, also compare the ranks' clocks."""
