/* usage: traffic MODE. 300 steps of short work and several kinds of messages, on a communicator that is made anew. */
#include <mpi.h>
#include <string.h>
#define IS(name) (!strcmp(argv[1], name))
#define APART __attribute__((noinline))
static volatile double sink;

APART void assemble(long times) { while (times--) sink += 1; }
APART void solve(long times) { while (times--) sink += 2; }

int main(int argc, char **argv) {
    int me, ranks, in[3], sum;
    MPI_Comm comm;
    MPI_Request pair[2], ahead = MPI_REQUEST_NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int next = (me + 1) % ranks, last = (me + ranks - 1) % ranks;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (IS("lost") && me == 0) MPI_Send(&me, 1, MPI_INT, 1, 9, MPI_COMM_WORLD);
    for (int step = 0; step < 300; step++) {
        if (step % 100 == 40) MPI_Comm_free(&comm), MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (step % 10 == 0) MPI_Irecv(in + 2, 1, MPI_INT, next, 2, comm, &ahead);
        assemble(me == 1 ? 40000 : 10000), solve(10000);
        MPI_Irecv(in, 1, MPI_INT, IS("wildcard") ? MPI_ANY_SOURCE : last, step % 2, comm, pair);
        if (step % 3) MPI_Isend(&me, 1, MPI_INT, next, step % 2, comm, pair + 1);
        else MPI_Send(&me, 1, MPI_INT, next, step % 2, comm);
        MPI_Waitall(step % 3 ? 2 : 1, pair, MPI_STATUSES_IGNORE);
        if (IS("no-peer") || (IS("persistent") && me == 2)) {
            (IS("no-peer") ? MPI_Isend : MPI_Send_init)(&me, 1, MPI_INT, MPI_PROC_NULL, 4, comm, pair);
            if (IS("persistent")) MPI_Start(pair);
            MPI_Wait(pair, MPI_STATUS_IGNORE);
            if (IS("persistent")) MPI_Request_free(pair);
        }
        if (IS("probes") && step % 10 == 3) MPI_Send(&me, 1, MPI_INT, next, 5, comm);
        if (IS("probes") && step % 10 == 4) MPI_Probe(MPI_ANY_SOURCE, 5, comm, MPI_STATUS_IGNORE);
        if (IS("probes") && step % 10 == 8) MPI_Recv(in, 1, MPI_INT, last, 5, comm, MPI_STATUS_IGNORE);
        MPI_Sendrecv(&me, 1, MPI_INT, last, 3, in + 1, 1, MPI_INT, next, 3, comm, MPI_STATUS_IGNORE);
        if (step % 10 == 6) MPI_Send(&me, 1, MPI_INT, last, 2, comm), MPI_Wait(&ahead, MPI_STATUS_IGNORE);
        if (IS("delayed") && me == 0 && step < 3) MPI_Send(&me, 1, MPI_INT, 1, 9, MPI_COMM_WORLD);
        if (IS("delayed") && me == 1 && (step == 5 || step == 150 || step == 290))
            MPI_Recv(in, 1, MPI_INT, 0, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (step % 5 == 4) MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, comm);
    }
    MPI_Finalize();
}
