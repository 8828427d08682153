/* What a call did. Handles are written as they are, and the reader follows them, so no table of requests is kept. */

#define COUNTS(counts) counts, sizeof *counts
#define NO_COUNTS NULL, 0

typedef void PutSend(Thread *, int64_t comm, int64_t peer, int64_t tag, int64_t bytes, int64_t request);
typedef void PutReceive(Thread *, int64_t comm, int64_t peer, int64_t tag, int64_t last);

static volatile bool may_be_cancelled;

static void *enough_memory(void *old, size_t count, size_t size) {
    void *memory = realloc(old, (count + 1) * size);
    if (memory) return memory;
    fputs("trimtab: the recorder is out of memory\n", stderr);
    abort();
}

static inline int64_t bytes_of(int64_t count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count) PMPI_Type_size_x(type, &size);
    return count * size;
}

static inline int64_t envelope(MPI_Comm comm, int source, int tag) {
    return (int64_t)((uint64_t)ID(comm) * 0x9e3779b97f4a7c15u ^ (uint64_t)source << 32 ^ (uint32_t)tag);
}

static inline void sent(Thread *t, MPI_Comm comm, int dest, int tag, int64_t count, MPI_Datatype type) {
    if (dest != MPI_PROC_NULL) put_send(t, ID(comm), dest, tag, bytes_of(count, type));
}

static inline void posted_send(Thread *t, PutSend put, MPI_Comm comm, int dest, int tag, int64_t count,
                               MPI_Datatype type, MPI_Request request) {
    if (dest != MPI_PROC_NULL) put(t, ID(comm), dest, tag, bytes_of(count, type), ID(request));
}

static inline void received(Thread *t, PutReceive put, MPI_Comm comm, int source, const MPI_Status *status) {
    if (source != MPI_PROC_NULL) put(t, ID(comm), status->MPI_SOURCE, status->MPI_TAG, source == MPI_ANY_SOURCE);
}

static inline void posted_receive(Thread *t, PutReceive put, MPI_Comm comm, int source, int tag, MPI_Request request) {
    if (source == MPI_PROC_NULL) return;
    put(t, ID(comm), source == MPI_ANY_SOURCE ? ANY : source, tag == MPI_ANY_TAG ? ANY : tag, ID(request));
}

static void matched(Thread *t, MPI_Comm comm, int source, const MPI_Status *status, MPI_Message message) {
    if (source == MPI_PROC_NULL) return;
    put_matched(t, ID(comm), status->MPI_SOURCE, status->MPI_TAG, source == MPI_ANY_SOURCE, ID(message));
}

static inline void keep_requests(Thread *t, int count, const MPI_Request *requests) {
    if (count > t->most_requests) {
        t->most_requests = count;
        t->requests = enough_memory(t->requests, count, sizeof *requests);
        t->statuses = memset(enough_memory(t->statuses, count, sizeof(MPI_Status)), 0, count * sizeof(MPI_Status));
    }
    for (int at = 0; requests && at < count; at++) t->requests[at] = requests[at];
}

static inline void completed(Thread *t, int index, const MPI_Status *status) {
    int was_cancelled = false;
    if (t->requests[index] == MPI_REQUEST_NULL) return;
    if (may_be_cancelled) PMPI_Test_cancelled(status, &was_cancelled);
    if (was_cancelled) put_cancelled(t, ID(t->requests[index]));
    else put_done(t, ID(t->requests[index]), status->MPI_SOURCE, status->MPI_TAG);
}

static int rank_in(MPI_Comm comm) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return rank;
}

static bool joins_two_groups(MPI_Comm comm) {
    int is_inter;
    PMPI_Comm_test_inter(comm, &is_inter);
    return is_inter;
}

static bool is_root(MPI_Comm comm, int root) {
    return joins_two_groups(comm) ? root == MPI_ROOT : root == rank_in(comm);
}

/* Between two groups, only the root's peers know its number. */
static int root_of(int root) { return root == MPI_ROOT || root == MPI_PROC_NULL ? NO_ROOT : root; }

static inline bool sends(const void *counts, size_t size, int at) {
    return !counts || (size == sizeof(int) ? ((const int *)counts)[at] : ((const MPI_Count *)counts)[at]);
}

/* Returns whether some other member sends nothing to this rank, and then writes those who do. */
static bool senders(Thread *t, MPI_Comm comm, const void *counts, size_t size) {
    int members, own = -1, silent = 0;
    Run run = {0};
    if (joins_two_groups(comm)) {
        PMPI_Comm_remote_size(comm, &members);
    } else {
        PMPI_Comm_size(comm, &members);
        own = rank_in(comm);
    }
    for (int rank = 0; rank < members; rank++) silent += rank != own && !sends(counts, size, rank);
    for (int rank = 0; silent && rank < members; rank++)
        if (sends(counts, size, rank)) add_to_run(t, &run, rank);
    end_run(t, &run);
    return silent;
}

/* Writes the neighbours that send to this rank, and returns true. */
static bool neighbours(Thread *t, MPI_Comm comm, const void *counts, size_t size) {
    int topology, ins = 0, outs = 0, is_weighted;
    Run run = {0};
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &ins);
        ins *= 2;
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors_count(comm, rank_in(comm), &ins);
    } else {
        PMPI_Dist_graph_neighbors_count(comm, &ins, &outs, &is_weighted);
    }
    int *sources = enough_memory(NULL, 2 * (ins + outs), sizeof(int)), *unused = sources + ins;
    if (topology == MPI_CART) {
        for (int at = 0; at < ins; at += 2) PMPI_Cart_shift(comm, at / 2, 1, sources + at, sources + at + 1);
    } else if (topology == MPI_GRAPH) {
        PMPI_Graph_neighbors(comm, rank_in(comm), ins, sources);
    } else {
        PMPI_Dist_graph_neighbors(comm, ins, sources, unused, outs, unused + ins, unused + ins + outs);
    }
    for (int at = 0; at < ins; at++)
        if (sources[at] != MPI_PROC_NULL && sends(counts, size, at)) add_to_run(t, &run, sources[at]);
    end_run(t, &run);
    free(sources);
    return true;
}

static void met(Thread *t, int64_t comm) { put_collective(t, comm, NO_ROOT, false); }

/* Writes their ranks in MPI_COMM_WORLD, or ANY for a process of another job. Returns how many they are. */
static int put_members(Thread *t, MPI_Group group) {
    int size;
    Run run = {0};
    PMPI_Group_size(group, &size);
    int *ranks = enough_memory(NULL, 2 * size, sizeof(int)), *in_world = ranks + size;
    for (int rank = 0; rank < size; rank++) ranks[rank] = rank;
    PMPI_Group_translate_ranks(group, size, ranks, world_group, in_world);
    for (int rank = 0; rank < size; rank++) add_to_run(t, &run, in_world[rank] == MPI_UNDEFINED ? ANY : in_world[rank]);
    end_run(t, &run);
    free(ranks);
    PMPI_Group_free(&group);
    return size;
}

static void made(Thread *t, MPI_Comm comm, int64_t parent) {
    MPI_Group group;
    if (comm == MPI_COMM_NULL) return;
    PMPI_Comm_group(comm, &group);
    int local = put_members(t, group);
    if (joins_two_groups(comm)) {
        PMPI_Comm_remote_group(comm, &group);
        put_members(t, group);
    }
    put_communicator(t, ID(comm), parent, local);
}

static void copied(Thread *t, int64_t handle, MPI_Comm parent) { put_communicator(t, handle, ID(parent), 0); }

/* The handle may come back from a call that is not wrapped. */
static void forgotten(Thread *t, int64_t handle) { put_communicator(t, handle, 0, 0); }
