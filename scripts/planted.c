/* MPI programs with a planted cause, for SimGrid. Hosts do 1 Gflop/s, so work(ms) takes exactly that long.
 * usage: planted NAME [RANK FACTOR | fixed]
 * RANK's work is multiplied by FACTOR. `fixed` takes the planted cause away. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define STEPS 10
#define LARGE 50000 /* doubles: a send of this size waits for its receiver */

static int rank, size, fixed;
static double factor = 1, out[LARGE], in[LARGE];

/* From 0 to 1, the same in every run. */
static double chance(unsigned a, unsigned b) {
    unsigned long x = (a * 7919ul + b + 12345) * 6364136223846793005ul;
    x = (x ^ x >> 33) * 0xFF51AFD7ED558CCDul;
    return (double)((x ^ x >> 33) % 10000) / 10000;
}

/* With 4% of noise. */
static void work(double ms, int step) { smpi_execute_flops(1e6 * ms * factor * (0.98 + 0.04 * chance(rank, step))); }

static double slow_on(int planted, double usual, double slow) { return rank == planted && !fixed ? slow : usual; }

/* Rank 1 feeds a chain of three ranks too late. Rank 6 works the longest, and nobody waits for it. */
static void chain(int step) {
    if (rank >= 2 && rank <= 4) MPI_Recv(in, 1, MPI_DOUBLE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    work(rank == 6 ? 14 : slow_on(1, 4, 11), step);
    if (rank >= 1 && rank <= 3) MPI_Send(out, 1, MPI_DOUBLE, rank + 1, 0, WORLD);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

/* The even and the odd ranks reduce apart, and all meet in every fifth step. Rank 5 is slow. */
static void halves(int step) {
    static MPI_Comm half;
    if (step == 0) MPI_Comm_split(WORLD, rank % 2, rank, &half);
    work(slow_on(5, 6, 13), step);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, half);
    if (step % 5 == 4) MPI_Barrier(WORLD);
}

/* A grid, four wide, reduces along its rows and then along its columns. Rank 6 is slow. */
static void grid(int step) {
    static MPI_Comm row, column;
    if (step == 0) MPI_Comm_split(WORLD, rank / 4, rank, &row);
    if (step == 0) MPI_Comm_split(WORLD, rank % 4, rank, &column);
    work(slow_on(6, 5, 9), step);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, row);
    work(3, step + 100);
    MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, column);
}

/* A ring exchanges both ways, with no collective. Rank 3 is slow. */
static void ring(int step) {
    int right = (rank + 1) % size, left = (rank + size - 1) % size;
    work(slow_on(3, 8, 12), step);
    MPI_Sendrecv(out, 10, MPI_DOUBLE, right, 0, in, 10, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 10, MPI_DOUBLE, left, 0, in, 10, MPI_DOUBLE, right, 0, WORLD, MPI_STATUS_IGNORE);
}

/* A reduction overlaps the second part of the work. Rank 2 is slow to start it. */
static void overlap(int step) {
    MPI_Request request;
    work(slow_on(2, 5, 14), step);
    MPI_Iallreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    work(4, step + 100);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Large messages make the even ranks wait for their receivers. Rank 7 receives late. */
static void receiver(int step) {
    MPI_Request request;
    work(slow_on(7, 4, 10), step);
    if (rank % 2) {
        MPI_Recv(in, LARGE, MPI_DOUBLE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Isend(out, LARGE, MPI_DOUBLE, rank + 1, 0, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    work(rank % 2 ? 2 : 6, step + 100);
    MPI_Barrier(WORLD);
}

/* Rank 0 hands out tasks to whoever asks. Rank 4 is slow, so it gets fewer; the model cannot follow that. */
static void farm(int step) {
    MPI_Status status;
    int task = 0, tasks = 8 * STEPS;
    if (step > 0) return;
    for (int answered = 0; rank == 0 && answered < tasks + size - 1; answered++) {
        MPI_Recv(in, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, &status);
        task = answered < tasks ? answered : -1;
        MPI_Send(&task, 1, MPI_INT, status.MPI_SOURCE, 1, WORLD);
    }
    while (rank > 0 && task >= 0) {
        MPI_Send(out, 1, MPI_DOUBLE, 0, 0, WORLD);
        MPI_Recv(&task, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        if (task >= 0) work(slow_on(4, 5, 15) * (0.5 + chance(99, task)), task);
    }
}

int main(int argc, char **argv) {
    const char *names[] = {"chain", "halves", "grid", "ring", "overlap", "receiver", "farm"};
    void (*programs[])(int) = {chain, halves, grid, ring, overlap, receiver, farm};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    fixed = argc == 3;
    if (argc == 4 && rank == atoi(argv[2])) factor = atof(argv[3]);
    for (unsigned at = 0; at < sizeof names / sizeof *names; at++)
        for (int step = 0; step < STEPS && !strcmp(argv[1], names[at]); step++) programs[at](step);
    MPI_Finalize();
}
