"""Say which of this host's clocks to time with. Under mpiexec, also compare the ranks' clocks."""
