/* Time, the CPU's own tick counter, and an estimate of the core clock. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static inline int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The TSC or Arm's virtual counter, ordered after earlier instructions; 0 where there is neither. */
static inline int64_t cpu_counter(void) {
#if defined(__x86_64__)
    uint32_t low, high;
    __asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high)::"memory");
    return (int64_t)((uint64_t)high << 32 | low);
#elif defined(__aarch64__)
    int64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count)::"memory");
    return count;
#else
    return 0;
#endif
}

static inline int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

#define ADD sum += step; __asm__ volatile("" : "+r"(sum));
#define EIGHT(x) x x x x x x x x

/* Dependent additions take a cycle each. The step is a register: some cores fold constant additions away. */
static inline double probe_ghz(void) {
    enum { TRIALS = 7, ROUNDS = 100000 };
    double rates[TRIALS];
    uint64_t sum = 0, step = 1;
    __asm__ volatile("" : "+r"(step));
    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t began = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
        for (int round = 0; round < ROUNDS; round++) { EIGHT(EIGHT(ADD)) }
        rates[trial] = 64.0 * ROUNDS / (double)(nanoseconds(CLOCK_THREAD_CPUTIME_ID) - began + 1);
    }
    qsort(rates, TRIALS, sizeof *rates, by_value);
    return rates[TRIALS / 2];
}
