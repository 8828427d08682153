/* A user's own preloaded library. It stands in for three things that a test's host lacks. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A core for each rank: Debian's MPICH spins while it waits, and here gives its core to the others instead. */
unsigned ucp_worker_progress(void *worker) {
    static unsigned (*real)(void *);
    if (!real) real = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_worker_progress");
    unsigned events = real(worker);
    if (!events) getenv("SLEEP_WHILE_WAITING") ? usleep(500) : sched_yield();
    return events;
}

/* Another host's quartz: the monotonic clock gains DRIFT_PPM. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    static long long ppm;
    if (!real) {
        ppm = getenv("DRIFT_PPM") ? atoll(getenv("DRIFT_PPM")) : 0;
        real = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = real(clock, time);
    if (clock == CLOCK_MONOTONIC && ppm) {
        long long ns = time->tv_sec * 1000000000LL + time->tv_nsec;
        ns += ns / 1000 * ppm / 1000;
        *time = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return result;
}

/* Another tool that wraps MPI. */
int MPI_Finalize(void) {
    if (getenv("OTHER_TOOL")) puts("the other tool saw MPI_Finalize");
    int (*real)(void) = dlsym(RTLD_DEFAULT, "PMPI_Finalize");
    return real();
}
