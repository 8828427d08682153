/* usage: steps STEPS. A ring exchange in each step and an allreduce in every tenth, after some work. Rank 5 has more. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int me, ranks, steps = atoi(argv[1]);
    double out = 1, in, sum;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 0; step < steps; step++) {
        for (volatile int turn = 0; turn < (me == 5 ? 2000 : 200); turn++) {}
        MPI_Irecv(&in, 1, MPI_DOUBLE, (me + ranks - 1) % ranks, 0, MPI_COMM_WORLD, requests);
        MPI_Isend(&out, 1, MPI_DOUBLE, (me + 1) % ranks, 0, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        if (step % 10 == 9) MPI_Allreduce(&out, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
