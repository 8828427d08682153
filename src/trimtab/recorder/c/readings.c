/* A thread's CPU time and counters, and the CPU time of every thread of the process. */

enum { READINGS_APART = 100, MOST_MPI_THREADS = 64 }; /* so that readings take 1% of the time at most */
#define LEAST_BETWEEN_READINGS (50 * US)
#define LONG_ABSENCE (200 * US)

static int open_counter(int event, int leader, bool with_kernel) {
    struct perf_event_attr settings = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof settings,
        .config = event,
        .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .exclude_kernel = !with_kernel,
        .exclude_hv = !with_kernel,
    };
    return syscall(SYS_perf_event_open, &settings, 0, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

static void close_counters(Thread *t) {
    while (t->counters) close(t->counter[--t->counters]);
}

/* Returns whether there are instructions and cycles. Many processors have no ref-cycles. */
static bool open_counters(Thread *t, bool with_kernel) {
    static const int events[] = {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_REF_CPU_CYCLES};
    for (; t->counters < MOST_COUNTERS; t->counters++) {
        t->counter[t->counters] = open_counter(events[t->counters], t->counters ? t->counter[0] : -1, with_kernel);
        if (t->counter[t->counters] < 0) break;
    }
    if (t->counters < 2) close_counters(t);
    return t->counters;
}

/* Returns the time since the last look for which the thread was ready to run, and had no CPU. */
static int64_t newly_queued(Thread *t) {
    char text[96];
    long long queued, before = t->queued;
    if (sscanf(read_text("/proc/thread-self/schedstat", text, sizeof text), "%*d %lld", &queued) == 1) t->queued = queued;
    return t->queued - before;
}

static void take_reading(Thread *t, int64_t time) {
    struct {
        uint64_t events, counted, count[MOST_COUNTERS];
    } group = {0};
    int saved = errno;
    int64_t cpu = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    if (t->counters && read(t->counter[0], &group, sizeof group) < 0) close_counters(t);
    if ((time - t->read_at) - (cpu - t->cpu) > LONG_ABSENCE) newly_queued(t);
    put_reading(t, time, cpu, t->queued, group.counted, group.count[0], group.count[1], group.count[2]);
    t->read_at = time;
    t->cpu = cpu;
    errno = saved;
}

static void begin_readings(Thread *t) {
    bool counts_kernel = open_counters(t, true);
    if (!counts_kernel) open_counters(t, false);
    put_thread(t, syscall(SYS_gettid), t->counters, counts_kernel);
    int64_t cheapest = INT64_MAX;
    for (int trial = 0; trial < 4; trial++) {
        int64_t start = now();
        take_reading(t, start);
        int64_t cost = now() - start;
        if (cost < cheapest) cheapest = cost;
    }
    t->read_every = READINGS_APART * cheapest;
    if (t->read_every < LEAST_BETWEEN_READINGS) t->read_every = LEAST_BETWEEN_READINGS;
}

/* Returns how many threads the process has, of which the first `most` are put in `threads`. */
static int list_threads(int *threads, int most) {
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    for (struct dirent *entry; folder && count < most && (entry = readdir(folder));)
        if (atoi(entry->d_name)) threads[count++] = atoi(entry->d_name);
    if (folder) closedir(folder);
    return count;
}

static bool is_among(int thread, const int *threads, int count) {
    while (count--)
        if (threads[count] == thread) return true;
    return false;
}

enum { MOST_THREADS = 1024 };
static int threads_before_init[MOST_THREADS], count_before_init;
static int mpi_threads[MOST_MPI_THREADS], count_of_mpi;

/* Threads that begin during MPI_Init are MPI's own. */
static void find_mpi_threads(void) {
    int threads[MOST_THREADS], count = list_threads(threads, MOST_THREADS);
    for (int at = 0; at < count && count_of_mpi < MOST_MPI_THREADS; at++)
        if (!is_among(threads[at], threads_before_init, count_before_init)) mpi_threads[count_of_mpi++] = threads[at];
}

static void put_thread_times(Thread *t) {
    int threads[MOST_THREADS], count = list_threads(threads, MOST_THREADS);
    int64_t time = now();
    for (int at = 0; at < count; at++) {
        char path[64], name[32];
        clockid_t clock = (clockid_t)(~(unsigned)threads[at] << 3 | 6); /* Linux's clock of one thread's CPU time */
        snprintf(path, sizeof path, "/proc/self/task/%d/comm", threads[at]);
        put_text(t, read_text(path, name, sizeof name));
        put_thread_time(t, time, threads[at], nanoseconds(clock), is_among(threads[at], mpi_threads, count_of_mpi));
    }
    put_text(t, "");
    put_thread_time(t, time, 0, nanoseconds(CLOCK_PROCESS_CPUTIME_ID), false);
}
