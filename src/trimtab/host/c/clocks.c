/* Measures one clock at a time. Built as a shared library, so that it can be handed MPI_Wtime. */
#define _GNU_SOURCE
#include <linux/perf_event.h>
#include <math.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core_clock.h"

enum { CPU_COUNTER = -1, WTIME = -2, BATCH = 2000, BATCHES = 50, MIGRATIONS = 400 };

static double (*wtime)(void), wtime_origin;

void use_wtime(double (*function)(void)) { wtime = function, wtime_origin = function(); }

static inline int64_t reading(int clock) {
    if (clock == CPU_COUNTER) return cpu_counter();
    if (clock == WTIME) return (int64_t)((wtime() - wtime_origin) * 1e9 + 0.5);
    return nanoseconds(clock);
}

static int64_t raw(void) { return nanoseconds(CLOCK_MONOTONIC_RAW); }

int has_cpu_counter(void) { return cpu_counter() != 0; }

/* out: nanoseconds a reading (the median batch), smallest step in ticks, backward steps, readings. */
void measure_steps(int clock, double *out) {
    double costs[BATCHES];
    int64_t smallest = INT64_MAX, backward = 0, readings = 0, give_up = raw() + 1000000000;
    /* A coarse clock needs more batches before it steps at all. */
    for (int batch = 0; batch < BATCHES || (smallest == INT64_MAX && raw() < give_up); batch++) {
        int64_t last = reading(clock), began = raw();
        for (int at = 0; at < BATCH; at++) {
            int64_t now = reading(clock), step = now - last;
            backward += step < 0;
            if (step > 0 && step < smallest) smallest = step;
            last = now;
        }
        costs[batch % BATCHES] = (double)(raw() - began) / BATCH;
        readings += BATCH;
    }
    qsort(costs, BATCHES, sizeof *costs, by_value);
    out[0] = costs[BATCHES / 2], out[1] = smallest == INT64_MAX ? NAN : (double)smallest;
    out[2] = (double)backward, out[3] = (double)readings;
}

/* out: backward steps over forced moves between `cpus`, and the moves made. */
void measure_migrations(int clock, const int *cpus, int count, double *out) {
    cpu_set_t before, one;
    out[0] = out[1] = 0;
    if (count < 2 || sched_getaffinity(0, sizeof before, &before)) return;
    for (int move = 0; move < MIGRATIONS || move < 2 * count; move++) {
        CPU_ZERO(&one);
        CPU_SET(cpus[move % count], &one);
        int from = sched_getcpu();
        int64_t last = reading(clock);
        if (sched_setaffinity(0, sizeof one, &one)) continue;
        out[0] += reading(clock) < last, out[1] += sched_getcpu() != from;
    }
    sched_setaffinity(0, sizeof before, &before);
}

typedef struct { int64_t ticks, raw_ns, error_ns; } edge;

/* The moment at which the clock steps, by the raw clock: the tightest of a few. */
static edge next_edge(int clock) {
    edge best = {0, 0, INT64_MAX};
    for (int trial = 0; trial < 5; trial++) {
        int64_t before = raw(), first = reading(clock), now, checked;
        while (checked = raw(), (now = reading(clock)) == first) before = checked;
        int64_t half = (raw() - before) / 2;
        if (half < best.error_ns) best = (edge){now, before + half, half};
    }
    return best;
}

/* out: ticks in a second of the raw clock while the CPU is busy, and the relative error of that. */
void measure_rate(int clock, double seconds, double *out) {
    edge first = next_edge(clock);
    while ((double)(raw() - first.raw_ns) < seconds * 1e9) {}
    edge last = next_edge(clock);
    double elapsed = (double)(last.raw_ns - first.raw_ns);
    out[0] = 1e9 * (double)(last.ticks - first.ticks) / elapsed;
    out[1] = (double)(first.error_ns + last.error_ns) / elapsed;
}

/* out: core cycles in a second of CPU time, and 1 if a counter gave that or 0 if it is an estimate. */
void measure_core_clock(double *out) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE, .size = sizeof event,
        .config = PERF_COUNT_HW_CPU_CYCLES, .exclude_kernel = 1, .exclude_hv = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING};
    struct { uint64_t cycles, enabled_ns, running_ns; } count = {0, 0, 0};
    int counter = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    double estimate = 1e9 * probe_ghz();
    int counted = counter >= 0 && read(counter, &count, sizeof count) == sizeof count && count.cycles && count.running_ns;
    if (counter >= 0) close(counter);
    out[0] = counted ? 1e9 * (double)count.cycles / (double)count.running_ns : estimate, out[1] = counted;
}
