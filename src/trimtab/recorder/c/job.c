/* The start and end of the job: its folder, and the offsets between its hosts' clocks. */

enum { PINGS = 40 };
#define PATIENCE (30 * SECOND) /* for the other ranks after MPI_Init, and a further second for each hundred of them */
#define REST (SECOND / 5)

typedef struct {
    int64_t clock, job;
} Greeting;

static MPI_Comm own_comm; /* so that no message of the recorder's meets one of the program's */
static int world_size;
static int *clock_leaders, leader_count; /* the first rank on each clock but rank 0's */

/* It sleeps between tests, so that ranks which share a core all get their turn. Returns false after `patience`. */
static bool await(MPI_Request *request, int64_t patience) {
    int is_done = false;
    struct timespec pause = {0, 20 * US};
    for (int64_t start = now(); now() - start < patience; nanosleep(&pause, NULL)) {
        PMPI_Test(request, &is_done, MPI_STATUS_IGNORE);
        if (is_done) return true;
    }
    return false;
}

/* A rank without the recorder would take our next calls for the program's own, and the job would hang or go wrong. */
static void require_all_ranks(void) {
    MPI_Request request;
    PMPI_Ibarrier(MPI_COMM_WORLD, &request);
    if (await(&request, PATIENCE + world_size * SECOND / 100)) return;
    fputs("trimtab: some ranks did not load the recorder, so the job is stopped. Every node must get LD_PRELOAD and "
          "TRIMTAB_RECORDING, and see the folders that they name.\n", stderr);
    PMPI_Abort(MPI_COMM_WORLD, 1);
}

/* The same for processes that read one monotonic clock: those of one boot, and one time namespace. */
static int64_t clock_domain(void) {
    char text[512];
    uint64_t hash = 14695981039346656037u;
    if (!*read_text("/proc/sys/kernel/random/boot_id", text, 256)) gethostname(text, 256);
    read_text("/proc/self/timens_offsets", text + strlen(text), 256);
    for (const char *letter = text; *letter; letter++) hash = (hash ^ (uint8_t)*letter) * 1099511628211u;
    return hash >> 2;
}

static void find_clock_leaders(const Greeting *all) {
    clock_leaders = enough_memory(NULL, world_size, sizeof(int));
    for (int rank = 1; rank < world_size; rank++) {
        bool is_known = all[rank].clock == all[0].clock;
        for (int at = leader_count; at-- && !is_known;) is_known = all[clock_leaders[at]].clock == all[rank].clock;
        if (!is_known) clock_leaders[leader_count++] = rank;
    }
}

static void tell_the_time(int leader) {
    for (int ping = 0; ping < PINGS; ping++) {
        PMPI_Recv(NULL, 0, MPI_BYTE, leader, 0, own_comm, MPI_STATUS_IGNORE);
        int64_t time = now();
        PMPI_Send(&time, 1, MPI_INT64_T, leader, 0, own_comm);
    }
}

/* Rank 0's time lies within the round trip, so the shortest one gives the offset best. */
static void ask_the_time(Thread *t) {
    int64_t shortest = INT64_MAX, middle = 0, offset = 0;
    for (int ping = 0; ping < PINGS; ping++) {
        int64_t theirs, start = now();
        PMPI_Send(NULL, 0, MPI_BYTE, 0, 0, own_comm);
        PMPI_Recv(&theirs, 1, MPI_INT64_T, 0, 0, own_comm, MPI_STATUS_IGNORE);
        int64_t round_trip = now() - start;
        if (round_trip >= shortest) continue;
        shortest = round_trip;
        middle = start + round_trip / 2;
        offset = middle - theirs;
    }
    if (t) put_offset(t, middle, offset, shortest);
}

static void meet(void) {
    MPI_Request request;
    PMPI_Ibarrier(own_comm, &request);
    await(&request, INT64_MAX);
}

static void measure_offsets(Thread *t) {
    if (!leader_count) return;
    meet();
    for (int at = 0; at < leader_count; at++) {
        if (world_rank == 0) tell_the_time(clock_leaders[at]);
        if (world_rank == clock_leaders[at]) ask_the_time(t);
    }
    meet();
}

static void put_node(Thread *t, int64_t clock) {
    char name[256] = "";
    Run run = {0};
    cpu_set_t allowed[8];
    gethostname(name, sizeof name - 1);
    put_text(t, name);
    if (!sched_getaffinity(0, sizeof allowed, allowed))
        for (int cpu = 0; cpu < 8 * (int)sizeof allowed; cpu++)
            if (CPU_ISSET_S(cpu, sizeof allowed, allowed)) add_to_run(t, &run, cpu);
    end_run(t, &run);
    put_process(t, world_rank, world_size, clock);
}

/* The file has a rank and its factor, in millionths, on each line. */
static void read_stretch(const char *folder) {
    char path[PATH_BYTES];
    long long rank, millionths; /* whole numbers, which read the same in every locale */
    snprintf(path, sizeof path, "%s/stretch.txt", folder);
    FILE *file = fopen(path, "re");
    while (file && fscanf(file, "%lld %lld", &rank, &millionths) == 2)
        if (rank == world_rank) added_work = millionths / 1e6 - 1;
    if (file) fclose(file);
}

static void stop_in_a_forked_child(void) {
    is_recording = false;
    self = NULL;
}

/* Returns this rank's clock. A command may start several jobs, so each gets a folder, named by rank 0. */
static int64_t join_job(const char *folder) {
    MPI_Request request;
    PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &world_size);
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    require_all_ranks();
    PMPI_Comm_idup(MPI_COMM_WORLD, &own_comm, &request);
    await(&request, INT64_MAX);
    Greeting own = {clock_domain(), nanoseconds(CLOCK_REALTIME)}, *all = enough_memory(NULL, world_size, sizeof own);
    PMPI_Iallgather(&own, 2, MPI_INT64_T, all, 2, MPI_INT64_T, own_comm, &request);
    await(&request, INT64_MAX);
    find_clock_leaders(all);
    snprintf(job_folder, sizeof job_folder, "%s/job-%lld", folder, (long long)all[0].job);
    mkdir(job_folder, 0777);
    free(all);
    return own.clock;
}

static void begin_job(const char *call, void *from, int64_t start) {
    const char *folder = getenv("TRIMTAB_RECORDING");
    if (!folder) return;
    int64_t clock = join_job(folder);
    plan_disk_use();
    read_stretch(folder);
    find_mpi_threads();
    prepare_sampling();
    prepare_timing();
    pthread_key_create(&thread_end, end_thread);
    pthread_atfork(NULL, NULL, stop_in_a_forked_child);
    Thread *t = begin_thread();
    if (!t) PMPI_Abort(MPI_COMM_WORLD, 1);
    t->is_inside = true;
    put_node(t, clock);
    put_modules(t);
    made(t, MPI_COMM_WORLD, 0);
    made(t, MPI_COMM_SELF, ID(MPI_COMM_WORLD));
    put_thread_times(t);
    thread_times_at = now() + THREAD_TIMES_EVERY;
    measure_offsets(t);
    meet(); /* so that no rank starts late for having had more to set up */
    t->call = call;
    t->from = from;
    t->entered = start;
    is_recording = true;
    leave(t);
}

/* Returns the time, or 0 if one form of MPI_Init is calling the other. */
static int64_t before_init(void) {
    if (count_before_init) return 0;
    count_before_init = list_threads(threads_before_init, MOST_THREADS);
    return now();
}

EXPORTED int wrap_Init(int (*real)(Word, Word), void *from, Word argc, Word argv) {
    int64_t start = before_init();
    int result = real(argc, argv);
    if (start && result == MPI_SUCCESS) begin_job("MPI_Init", from, start);
    return result;
}

EXPORTED int wrap_Init_thread(int (*real)(Word, Word, Word, Word), void *from, Word argc, Word argv, Word wanted,
                              Word given) {
    int64_t start = before_init();
    int result = real(argc, argv, wanted, given);
    if (start && result == MPI_SUCCESS) begin_job("MPI_Init_thread", from, start);
    return result;
}

/* The call is recorded as it begins, since MPI may never return from it. */
static Thread *put_last_call(const char *call, void *from) {
    Thread *t = enter(call, from, 0, false);
    if (!t) return NULL;
    take_reading(t, t->entered);
    put_thread_times(t);
    leave(t);
    t->is_inside = true;
    return t;
}

/* Over TCP, MPICH 4.0 hangs if one rank disconnects while another still polls for the recorder's last message. */
static void let_all_stop_polling(void) {
    struct timespec left = {0, REST};
    while (nanosleep(&left, &left) && errno == EINTR) {}
}

EXPORTED int wrap_Finalize(int (*real)(void), void *from) {
    bool was_recording = is_recording;
    Thread *t = put_last_call("MPI_Finalize", from);
    is_recording = false;
    if (was_recording) measure_offsets(t);
    if (t) {
        pthread_setspecific(thread_end, NULL);
        end_thread(t);
    }
    if (was_recording && leader_count) let_all_stop_polling();
    return real();
}

EXPORTED int wrap_Abort(int (*real)(Word, Word), void *from, Word comm, Word code) {
    put_last_call("MPI_Abort", from);
    return real(comm, code);
}
