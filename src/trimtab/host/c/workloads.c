/* The built-in workloads and the antagonist.
 *
 * usage: workloads NAME AMOUNT BYTES RATE
 * Set-up is not counted: perf is switched on and off through the FIFOs in TRIMTAB_CTL and TRIMTAB_ACK,
 * and valgrind counts only inside the functions named kernel_*. One line of JSON reports the times.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core_clock.h"

#define KERNEL __attribute__((noinline)) uint64_t

typedef struct line { struct line *next; uint64_t padding[7]; } line;

static line *cursor;
static uint64_t *words, word_count, random_state = 0x9E3779B97F4A7C15u;
static volatile uint64_t sink;

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static uint64_t next_random(void) {
    random_state ^= random_state << 13;
    random_state ^= random_state >> 7;
    return random_state ^= random_state << 17;
}

static void *touched(uint64_t bytes) {
    void *memory = aligned_alloc(64, bytes);
    if (!memory) fail("allocating the footprint");
    return memset(memory, 1, bytes);
}

/* One random cycle through all cache lines, which no prefetcher can follow. */
static void link_lines(uint64_t bytes) {
    uint64_t count = bytes / sizeof(line);
    line *lines = cursor = touched(bytes);
    for (uint64_t at = 0; at < count; at++) lines[at].next = &lines[at];
    for (uint64_t at = count - 1; at > 0; at--) {
        line *other = &lines[next_random() % at], *kept = lines[at].next;
        lines[at].next = other->next;
        other->next = kept;
    }
}

KERNEL kernel_compute(uint64_t steps) {
    uint64_t value = steps, factor = 6364136223846793005u, term = 1;
    __asm__ volatile("" : "+r"(factor), "+r"(term));
    while (steps--) {
        value = value * factor + term;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

KERNEL kernel_chase(uint64_t steps) {
    line *at = cursor;
    while (steps--) at = at->next;
    return (uint64_t)(cursor = at);
}

/* Updates one word in each cache line, so that memory sets the pace and not arithmetic. */
KERNEL kernel_stream(uint64_t lines) {
    uint64_t *first = words, most = word_count / 8;
    while (lines) {
        uint64_t pass = lines < most ? lines : most;
        for (uint64_t *word = first; word < first + 8 * pass; word += 8) *(volatile uint64_t *)word += 1;
        lines -= pass;
    }
    return first[0];
}

/* Requests arrive at random at a fixed mean rate, and one that waits behind another is late.
 * Returns the CPU time spent on them. */
static int64_t serve(uint64_t requests, double rate, double *latency_ms) {
    int64_t due = nanoseconds(CLOCK_MONOTONIC), busy = 0;
    for (uint64_t request = 0; request < requests; request++) {
        due -= (int64_t)(1e9 / rate * log((double)((next_random() >> 11) + 1) * 0x1p-53));
        struct timespec until = {due / 1000000000, due % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        int64_t began = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        sink = kernel_compute(120000) + kernel_chase(1500);
        busy += nanoseconds(CLOCK_THREAD_CPUTIME_ID) - began;
        latency_ms[request] = (double)(nanoseconds(CLOCK_MONOTONIC) - due) / 1e6;
    }
    return busy;
}

/* Streams until its input closes, so it cannot outlive the campaign. */
static int antagonise(void) {
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    puts("ready");
    fflush(stdout);
    while (poll(&input, 1, 0) == 0) sink = kernel_stream(word_count / 8);
    return 0;
}

static void tell_perf(const char *command) {
    static int control = -1, answers;
    char answer[5];
    if (!getenv("TRIMTAB_CTL")) return;
    if (control < 0) {
        control = open(getenv("TRIMTAB_CTL"), O_WRONLY);
        answers = open(getenv("TRIMTAB_ACK"), O_RDONLY);
    }
    if (write(control, command, strlen(command)) < 0 || read(answers, answer, sizeof answer) <= 0)
        fail("switching perf");
}

static void print_latencies(double *latency_ms, uint64_t requests, double elapsed_s) {
    qsort(latency_ms, requests, sizeof *latency_ms, by_value);
    const int percentiles[] = {50, 95, 99};
    for (int at = 0; at < 3; at++)
        printf(", \"latency_p%d_ms\": %.6f", percentiles[at], latency_ms[(requests * percentiles[at] + 99) / 100 - 1]);
    printf(", \"throughput_per_s\": %.3f", (double)requests / elapsed_s);
}

int main(int argc, char **argv) {
    if (argc != 5) return fputs("usage: workloads NAME AMOUNT BYTES RATE\n", stderr), 2;
#define IS(name) (strcmp(argv[1], name) == 0)
    uint64_t amount = strtoull(argv[2], NULL, 10), bytes = strtoull(argv[3], NULL, 10);
    if (IS("stream") || IS("antagonist")) words = touched(bytes), word_count = bytes / 8;
    else if (!IS("compute")) link_lines(bytes);
    if (IS("antagonist")) return antagonise();
    double *latency_ms = IS("service") ? touched((amount + 7) / 8 * 64) : NULL;

    double ghz_before = probe_ghz();
    tell_perf("enable\n");
    int64_t wall = nanoseconds(CLOCK_MONOTONIC_RAW), ticks = cpu_counter();
    int64_t cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID), serving = 0;
    if (IS("compute")) sink = kernel_compute(amount);
    if (IS("chase")) sink = kernel_chase(amount);
    if (IS("stream")) sink = kernel_stream(amount);
    if (IS("service")) serving = serve(amount, atof(argv[4]), latency_ms);
    /* Phases of a few milliseconds, about as long as the kernel's turns of multiplexed counters. */
    for (uint64_t phase = 0; IS("phased") && phase < amount; phase++)
        sink = kernel_compute(4000000) + kernel_chase(50000);
    cpu = serving ? serving : nanoseconds(CLOCK_THREAD_CPUTIME_ID) - cpu;
    wall = nanoseconds(CLOCK_MONOTONIC_RAW) - wall, ticks = cpu_counter() - ticks;
    tell_perf("disable\n");

    printf("{\"elapsed_s\": %.9f, \"cpu_s\": %.9f, \"probed_ghz\": %.6f", (double)wall / 1e9, (double)cpu / 1e9,
           (ghz_before + probe_ghz()) / 2);
#if defined(__x86_64__)
    printf(", \"tsc_ghz\": %.6f", (double)ticks / (double)wall);
#endif
    if (latency_ms) print_latencies(latency_ms, amount, (double)wall / 1e9);
    puts("}");
    return 0;
}
