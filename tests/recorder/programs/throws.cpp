// Catches an exception from its error handler, and goes on. It also takes over the signal that samples use.
#define OMPI_SKIP_MPICXX
#include <csignal>
#include <cstdio>
#include <ctime>
#include <mpi.h>
static volatile int signals;

namespace mesh {
__attribute__((noinline)) void refine(int ms) {
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int at = 0; at < 200000; at++) continue;
}
}

static void throw_the_code(MPI_Comm *, int *code, ...) { throw *code; }

int main(int argc, char **argv) {
    int me;
    MPI_Errhandler handler;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_create_errhandler(throw_the_code, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    try {
        MPI_Send(&me, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
    } catch (int) {
    }
    for (int step = 0; step < 10; step++) {
        if (step == 9) signal(SIGURG, [](int) { signals++; });
        mesh::refine(me == 1 ? 40 : 10);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (me == 1) printf("%d signals\n", signals);
    MPI_Finalize();
}
