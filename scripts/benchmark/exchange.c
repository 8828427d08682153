/* usage: exchange STEPS. Prints the nanoseconds that a call takes, in a loop of four calls with nothing between them. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int me, steps = atoi(argv[1]);
    double out = 1, in, sum;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        MPI_Irecv(&in, 1, MPI_DOUBLE, 1 - me, 0, MPI_COMM_WORLD, requests);
        MPI_Isend(&out, 1, MPI_DOUBLE, 1 - me, 0, MPI_COMM_WORLD, requests + 1);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Allreduce(&out, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (me == 0) printf("ns %.1f\n", 1e9 * (MPI_Wtime() - began) / (4.0 * steps));
    MPI_Finalize();
}
