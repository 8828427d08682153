"""The numbers that Extrae gives to states and to types of events."""

from enum import IntEnum


class State(IntEnum):
    IDLE = 0
    RUNNING = 1
    NOT_CREATED = 2
    SYNCHRONISATION = 5
    FORK_JOIN = 7
    IO = 12
    TRACING_DISABLED = 14
    ALLOCATING = 30
    FREEING = 31


MPI_CALLS = (50000001, 50000002, 50000003, 50000004, 50000005)
"""Point-to-point, collective, other, one-sided and I/O. The value names the call, and 0 ends it."""
OTHER_CALLS = (52000000, 61000000, 63000000)
"""OpenSHMEM, POSIX threads and CUDA."""
FUNCTIONS = (60000018, 60000019, 60000020, 60000023, 63000006)
"""An OpenMP region or loop, a user's function, a thread's function, an OpenMP task and a CUDA kernel. They nest."""
OPENMP = (60000001, 60000002, 60000005, 60000018)
TRACER_AT_WORK = (40000002, 40000003)
"""Extrae sets itself up, or writes its buffer out."""
TRACING_MODE = 40000018
BURSTS_ONLY = 2
IS_ROOT = 50100003
COMMUNICATOR = 50100004
FAILED_POLLS = (50000300, 50000302, 50000304)
"""How many probes, requests for a status, and tests found nothing since the last such event. 0 marks the first."""
COUNTERS = {"instructions": 42000050, "cycles": 42000059, "ref_cycles": 42000107}
"""For a trace without its .pcf file. A value is what was counted since the thread's last reading."""
COUNTER_TYPES = range(42000000, 42001000)
"""PAPI's presets, whose numbers differ between its releases."""
COUNTER_SET = 41999999
"""Another set of counters starts."""

USED_TYPES = (
    *MPI_CALLS,
    *OTHER_CALLS,
    *FUNCTIONS,
    *OPENMP,
    *TRACER_AT_WORK,
    *FAILED_POLLS,
    TRACING_MODE,
    IS_ROOT,
    COMMUNICATOR,
    COUNTER_SET,
)
