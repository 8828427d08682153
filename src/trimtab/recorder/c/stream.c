/* A thread's file. It is written through a mapped window, so that what was recorded outlives even SIGKILL. */

enum { WINDOW = 256 * 1024, TURN_WITH = 32 * 1024, LONGEST_RECORD = 80 };
enum { POPULATE_WRITE = 23 }; /* from Linux 5.14, which older headers lack */
#define MOST_KEPT_FREE (64LL << 20)

static int64_t kept_free; /* on the disk, for the program's own output */

static int64_t free_bytes(void) {
    struct statvfs disk;
    return statvfs(job_folder, &disk) || !disk.f_blocks ? INT64_MAX : (int64_t)(disk.f_bavail * disk.f_frsize);
}

static void plan_disk_use(void) {
    kept_free = free_bytes() / 4;
    if (kept_free > MOST_KEPT_FREE) kept_free = MOST_KEPT_FREE;
}

static int64_t written_bytes(const Thread *t) { return t->window_at + (t->at - t->window); }

/* Returns an errno. Writing the zeros claims the space, where a mapped page without it would raise SIGBUS. */
static int extend(int file, int64_t size) {
    static char zeros[WINDOW];
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && (rlim_t)size > limit.rlim_cur) return EFBIG;
    if (free_bytes() - WINDOW < kept_free) return ENOSPC;
    for (int64_t end = lseek(file, 0, SEEK_END); end < size;) {
        ssize_t added = write(file, zeros, size - end);
        if (added < 0 && errno != EINTR) return errno;
        if (added > 0) end += added;
    }
    return 0;
}

static void close_stream(Thread *t) {
    if (!t->window) return;
    int64_t size = written_bytes(t);
    munmap(t->window, WINDOW);
    t->window = t->at = NULL;
    if (truncate(t->path, size)) return; /* the zeros that stay are harmless */
}

/* Moves the window on to `position`. If that fails, the header says why, and the thread records no more. */
static void map_window(Thread *t, int64_t position) {
    int64_t start = position - position % sysconf(_SC_PAGESIZE);
    int file = open(t->path, O_RDWR | O_CLOEXEC);
    uint8_t error = file < 0 ? errno : extend(file, start + WINDOW);
    uint8_t *window = error ? MAP_FAILED : mmap(NULL, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
    if (window == MAP_FAILED) {
        if (!error) error = errno;
        if (pwrite(file, &error, 1, ERRNO_AT) != 1) error = 0;
        close_stream(t);
    } else {
        if (t->window) munmap(t->window, WINDOW);
        t->window = window;
        t->window_at = start;
        t->at = window + (position - start);
        /* The page faults are taken here, where their time is marked as the recorder's. */
        if (madvise(window, WINDOW, POPULATE_WRITE))
            for (volatile uint8_t *page = t->at; page < window + WINDOW; page += 4096) *page = 0;
    }
    if (file >= 0) close(file);
}

static void open_stream(Thread *t) {
    static int threads;
    int number = __atomic_fetch_add(&threads, 1, __ATOMIC_RELAXED);
    snprintf(t->path, sizeof t->path, "%s/rank-%d.%d" SUFFIX, job_folder, world_rank, number);
    int file = open(t->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0) return;
    bool has_header = write(file, HEADER, sizeof HEADER) == sizeof HEADER;
    close(file);
    if (has_header) map_window(t, sizeof HEADER);
}

static inline bool has_room(const Thread *t, size_t bytes) { return t->at + bytes < t->window + WINDOW; }

/* Returns where the fields go, or NULL if the thread records no more. */
static inline uint8_t *open_record(Thread *t, size_t text_bytes) {
    if (t->window && !has_room(t, LONGEST_RECORD + text_bytes)) map_window(t, written_bytes(t));
    return t->window ? t->at + 1 : NULL;
}

/* The tag is written last, so a record that a crash cuts off is not there at all. */
static inline void close_record(Thread *t, uint8_t tag, uint8_t *end) {
    __atomic_store_n(t->at, tag, __ATOMIC_RELEASE);
    t->at = end;
}

static inline uint8_t *put_number(uint8_t *at, int64_t number) {
    uint64_t rest = ((uint64_t)number << 1) ^ (uint64_t)(number >> 63);
    for (; rest >= 0x80; rest >>= 7) *at++ = (uint8_t)rest | 0x80;
    *at++ = (uint8_t)rest;
    return at;
}

static inline int64_t chained(Thread *t, int chain, int64_t value) {
    int64_t difference = (int64_t)((uint64_t)value - (uint64_t)t->chain[chain]);
    t->chain[chain] = value;
    if (chain >= HANDLE_CHAINS) return difference;
    int64_t slot = (uint64_t)value % RECENT_HANDLES;
    if (t->recent[chain][slot] == value) return 2 * slot + 1;
    t->recent[chain][slot] = value;
    return 2 * difference;
}

static void put_text(Thread *t, const char *text) {
    size_t length = strnlen(text, PATH_BYTES);
    uint8_t *at = open_record(t, length);
    if (at) close_record(t, TAG_TEXT, mempcpy(put_number(at, length), text, length));
}

#include "writers.h"

/* A list of numbers, as runs of even steps. That keeps the members of a large communicator short. */
typedef struct {
    int first, stride, count;
} Run;

static void end_run(Thread *t, Run *run) {
    if (run->count) put_run(t, run->first, run->stride, run->count);
    run->count = 0;
}

static void add_to_run(Thread *t, Run *run, int number) {
    if (run->count == 1) run->stride = number - run->first;
    if (run->count && number != run->first + run->count * run->stride) end_run(t, run);
    if (!run->count) run->first = number;
    run->count++;
}
