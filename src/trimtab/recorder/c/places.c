/* Where in the program a thread is: call sites, samples, and the loaded files that give their addresses a name. */

/* Its default is to be ignored, so a program that resets its handlers is not killed. */
#define SAMPLE_SIGNAL SIGURG
#define SAMPLE_EVERY (1000 * US) /* of CPU time; the kernel's tick may be longer */
enum { MOST_FRAMES = 24, MOST_RUNTIMES = 32 };

/* Libraries that call MPI or sleep on the program's behalf. */
static struct {
    uintptr_t low, high;
} runtimes[MOST_RUNTIMES];
static int runtime_count;

static bool is_in_a_runtime(void *address) {
    for (int at = 0; at < runtime_count; at++)
        if (runtimes[at].low <= (uintptr_t)address && (uintptr_t)address < runtimes[at].high) return true;
    return false;
}

static bool is_a_runtime(const char *path) {
    static const char *const names[] = {"libmpi", "libgfortran", "libstdc++", "libc.so", "libtrimtab"};
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    for (size_t at = 0; at < sizeof names / sizeof *names; at++)
        if (!strncmp(name, names[at], strlen(names[at]))) return true;
    return false;
}

static int put_module_of(struct dl_phdr_info *file, size_t size, void *thread) {
    char program[PATH_BYTES] = "";
    if (!*file->dlpi_name && readlink("/proc/self/exe", program, sizeof program - 1) < 0) return 0;
    for (const ElfW(Phdr) *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        uintptr_t low = file->dlpi_addr + part->p_vaddr, high = low + part->p_memsz;
        char *whole = *file->dlpi_name ? realpath(file->dlpi_name, NULL) : NULL;
        put_text(thread, whole ? whole : *file->dlpi_name ? file->dlpi_name : program);
        put_module(thread, file->dlpi_addr, low, high);
        free(whole);
        if (!is_recording && runtime_count < MOST_RUNTIMES && is_a_runtime(file->dlpi_name)) {
            runtimes[runtime_count].low = low;
            runtimes[runtime_count++].high = high;
        }
    }
    return 0;
}

static int count_loads(struct dl_phdr_info *file, size_t size, void *loads) {
    *(unsigned long long *)loads = file->dlpi_adds;
    return 1;
}

/* Lists the loaded files, if one was added since the last time. */
static void put_modules(Thread *t) {
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (t->loads != loads) dl_iterate_phdr(put_module_of, t);
    t->loads = loads;
}

static void *caller_of_the_runtime(void *from) {
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES);
    for (int at = 0; at < count; at++)
        if (!is_in_a_runtime(frames[at])) return frames[at];
    return from;
}

/* The function that the instruction before `from` calls. That one is on no stack if it ends by jumping to a sleep. */
static int64_t callee_before(void *from) {
    const uint8_t *after = from;
    int32_t word;
    if ((uintptr_t)after % 4096 < 5) return 0; /* the page before may not be mapped */
    memcpy(&word, after - 4, 4);
#if defined(__x86_64__)
    if (after[-5] == 0xe8) return ID(after + word);
#elif defined(__aarch64__)
    if ((uint32_t)word >> 26 == 0x25) return ID(after - 4 + ((int32_t)((uint32_t)word << 6) >> 4));
#endif
    return 0;
}

/* Two sites that share a slot take turns in it, and are written again each time. */
static inline Site *site_of(Thread *t, const char *call, void *from) {
    Site *site = t->site + (((uintptr_t)from ^ (uintptr_t)call << 7) * 0x9e3779b97f4a7c15u >> 32) % (SITE_SLOTS - 1);
    if (site->from && (site->from != from || site->call != call)) site++;
    if (site->from == from && site->call == call) return site;
    *site = (Site){call, from, t->sites++, is_in_a_runtime(from)};
    put_modules(t);
    put_text(t, call);
    put_site(t, site->number, ID(from));
    return site;
}

static int64_t interrupted_address(const ucontext_t *context) {
#if defined(__x86_64__)
    return context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#elif defined(__powerpc64__)
    return context->uc_mcontext.gp_regs[32];
#else
    return 0;
#endif
}

/* Each tick asks for the next. So a program that takes the signal over gets one at most, and the sampling ends. */
static void await_a_tick(Thread *t) {
    static const struct itimerspec once = {{0, 0}, {0, SAMPLE_EVERY}};
    int saved = errno;
    if (t->has_timer) syscall(SYS_timer_settime, t->timer, 0, &once, NULL);
    errno = saved;
}

/* It takes only the address. Walking the stack from here could crash in code whose unwind tables are wrong. */
static void on_tick(int signal, siginfo_t *about, void *context) {
    Thread *t = self;
    if (!t || about->si_code != SI_TIMER) return;
    await_a_tick(t);
    if (t->is_inside || ++t->ticks < t->ticks_in_a_sample) return;
    t->ticks = 0;
    t->sample[t->samples++] = (Sample){now(), interrupted_address(context)};
    if (t->samples < MOST_SAMPLES) return;
    /* A long stretch keeps every second sample, and goes on at half the rate. */
    t->samples /= 2;
    t->ticks_in_a_sample *= 2;
    for (int at = 0; at < t->samples; at++) t->sample[at] = t->sample[2 * at + 1];
}

static void put_samples(Thread *t) {
    put_modules(t);
    for (int at = 0; at < t->samples; at++) put_sample(t, t->sample[at].time, t->sample[at].address);
    t->samples = 0;
    t->ticks_in_a_sample = 1;
}

static void prepare_sampling(void) {
    struct sigaction theirs, ours = {.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO | SA_RESTART};
    void *frame;
    backtrace(&frame, 1); /* its first call loads a library */
    if (!sigaction(SAMPLE_SIGNAL, NULL, &theirs) && theirs.sa_handler == SIG_DFL) sigaction(SAMPLE_SIGNAL, &ours, NULL);
}

static bool is_ours(void) {
    struct sigaction current;
    return !sigaction(SAMPLE_SIGNAL, NULL, &current) && current.sa_sigaction == on_tick;
}

/* The timer runs on CPU time, so it never wakes a thread that sleeps. */
static void begin_sampling(Thread *t) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = syscall(SYS_gettid);
    t->ticks_in_a_sample = 1;
    t->has_timer = is_ours() && !syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &t->timer);
    await_a_tick(t);
}

static void end_sampling(Thread *t) {
    if (t->has_timer) syscall(SYS_timer_delete, t->timer);
    t->has_timer = false;
}
