/* Entering and leaving a call: its times, runs of failed polls, and the delay that stretches a rank's work. */

#define LONG_WORK (200 * US)  /* after which it pays to look up the stack for the call site */
#define LONG_BLOCK (100 * US) /* a shorter sleep or read is not recorded */
#define POLL_GAP (20 * US)    /* longer work between two polls is a stretch of its own */
#define WAKING (100 * US)     /* how late a sleep ends */
#define THREAD_TIMES_EVERY (2 * SECOND)

static pthread_key_t thread_end;
static int64_t thread_times_at;
static int64_t poll_loop; /* what a loop may compute between two polls, and still only be waiting */

static void prepare_timing(void) { poll_loop = dlsym(RTLD_DEFAULT, "Py_IsInitialized") ? 2 * US : US / 5; }

static Thread *begin_thread(void) {
    int saved = errno;
    Thread *t = calloc(1, sizeof *t);
    if (!t) return NULL;
    t->is_inside = true;
    self = t;
    open_stream(t);
    begin_readings(t);
    begin_sampling(t);
    pthread_setspecific(thread_end, t);
    t->left = now();
    t->is_inside = false;
    errno = saved;
    return t;
}

/* No call is without length, and none touches the last, so that a time names one call. */
static inline int64_t after(int64_t earlier) {
    int64_t time = now();
    return time > earlier ? time : earlier + 1;
}

static inline bool is_only_waiting(const Polling *polls, int64_t more_computing) {
    return polls->computing + more_computing <= polls->in_calls + polls->count * poll_loop;
}

/* Returns when the polling first looked for this, or 0. */
static inline int64_t polled_since(const Polling *polls, int64_t subject) {
    for (int at = 0; subject && at < polls->subjects; at++)
        if (polls->subject[at] == subject || at == MOST_SUBJECTS - 1) return polls->since[at];
    return 0;
}

/* Polling goes on through sleeps, and through times without a CPU. */
static inline bool polling_goes_on(Thread *t, int64_t gap) {
    int64_t computing = gap - t->slept;
    if (computing > LONG_ABSENCE) computing -= newly_queued(t);
    if (computing < gap) computing = computing > POLL_GAP ? computing - POLL_GAP : 0;
    if (computing > POLL_GAP && !is_only_waiting(&t->polling, computing)) return false;
    t->polling.computing += computing;
    return true;
}

/* Of polls that ended with nothing found, or had work between them, only the time in the calls is a wait. */
static void end_polling(Thread *t) {
    Polling *polls = &t->polling;
    int site = site_of(t, "MPI_Failed_polls", polls->from)->number;
    put_call(t, site, t->left - polls->in_calls, t->left);
    t->owed += added_work * (t->left - polls->start - polls->in_calls);
    polls->count = 0;
}

static int64_t delay(Thread *t, int64_t start) {
    int64_t until = start + t->owed, end;
    struct timespec wake = {(until - WAKING) / SECOND, (until - WAKING) % SECOND};
    if (t->owed > 2 * WAKING) syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    while ((end = now()) < until) continue;
    put_delay(t, start, end);
    t->owed = until - end; /* a late wake-up is taken off the next delay */
    return end;
}

static inline void read_if_due(Thread *t, int64_t time) {
    if (time - t->read_at > t->read_every) take_reading(t, time);
}

/* Returns NULL for a call that is not to be recorded, such as one that MPI makes itself. */
static inline Thread *enter(const char *call, void *from, int64_t subject, bool is_poll) {
    if (!is_recording) return NULL;
    Thread *t = self ? self : begin_thread();
    if (!t || t->is_inside) return NULL;
    t->is_inside = true;
    int64_t time = after(t->left), gap = time - t->left;
    if (t->polling.count && !((is_poll || polled_since(&t->polling, subject)) && polling_goes_on(t, gap))) end_polling(t);
    if (!t->polling.count) {
        read_if_due(t, time);
        t->follows_long_work = gap > LONG_WORK;
        if (added_work && (t->owed += added_work * gap) > US) read_if_due(t, time = delay(t, time));
    }
    if (t->samples) put_samples(t);
    t->call = call;
    t->from = from;
    t->subject = subject;
    t->entered = time;
    t->slept = 0;
    return t;
}

static void write_out(Thread *t) {
    int saved = errno;
    int64_t start = after(t->left);
    if (start > __atomic_load_n(&thread_times_at, __ATOMIC_RELAXED)) {
        __atomic_store_n(&thread_times_at, start + THREAD_TIMES_EVERY, __ATOMIC_RELAXED);
        put_thread_times(t);
    }
    if (t->window && !has_room(t, TURN_WITH)) map_window(t, written_bytes(t));
    t->left = after(start);
    put_pause(t, start, t->left);
    read_if_due(t, t->left);
    errno = saved;
}

static inline void leave(Thread *t) {
    Polling *polls = &t->polling;
    int64_t start = t->entered;
    if (polls->count) {
        int64_t since = polled_since(polls, t->subject);
        if (since) start = is_only_waiting(polls, 0) || start - polls->in_calls < since ? since : start - polls->in_calls;
        t->owed += added_work * (start - polls->start);
        polls->count = 0;
    }
    Site *site = site_of(t, t->call, t->from);
    if (site->is_in_a_runtime && t->follows_long_work) site = site_of(t, t->call, caller_of_the_runtime(t->from));
    int64_t end = after(t->entered);
    if (end - t->read_at > t->read_every) {
        take_reading(t, end);
        end = after(end);
    }
    put_call(t, site->number, start, end);
    t->left = end;
    if (t->window && (!has_room(t, TURN_WITH) || end > thread_times_at)) write_out(t);
    t->is_inside = false;
}

/* Leaves a test or probe that found nothing. It writes no record. */
static inline void missed(Thread *t) {
    Polling *polls = &t->polling;
    if (!polls->count) *polls = (Polling){.start = t->entered, .from = t->from};
    if (!polled_since(polls, t->subject) && polls->subjects < MOST_SUBJECTS) {
        polls->subject[polls->subjects] = t->subject;
        polls->since[polls->subjects++] = t->entered;
    }
    t->left = after(t->entered);
    if (t->left - t->entered > LONG_ABSENCE) newly_queued(t);
    polls->in_calls += t->left - t->entered;
    polls->count++;
    t->is_inside = false;
}

/* An error handler may throw a C++ exception through a wrapper. */
static inline void unwound(Thread **t) {
    if (*t) (*t)->is_inside = false;
}
#define UNTIL_UNWOUND __attribute__((cleanup(unwound)))

static void end_thread(void *thread) {
    Thread *t = thread;
    if (t != self) return; /* in a forked child */
    t->is_inside = true;
    if (t->polling.count) end_polling(t);
    end_sampling(t);
    close_counters(t);
    close_stream(t);
    self = NULL;
    free(t->requests);
    free(t->statuses);
    free(t);
}

/* The preloaded library calls these two around a sleep or I/O. */
EXPORTED int64_t blocking(void) { return self && !self->is_inside && is_recording ? now() : 0; }

EXPORTED void unblocked(int64_t start, void *from, int is_sleep) {
    Thread *t = self;
    if (!t) return;
    int saved = errno;
    int64_t end = now();
    if (is_sleep) t->slept += end - start;
    if (end - start < LONG_BLOCK) return;
    t->is_inside = true;
    if (is_in_a_runtime(from)) from = caller_of_the_runtime(from);
    put_modules(t);
    put_blocked(t, start, end, ID(from), callee_before(from));
    t->is_inside = false;
    errno = saved;
}
