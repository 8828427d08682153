/* usage: steps MODE [STEPS]. Each step is some work and an Allreduce. Rank 1 is the odd one out in every mode. */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define IS(name) (!strcmp(mode, name))
#define APART __attribute__((noinline))
#define W MPI_COMM_WORLD
static int me, ranks;
static volatile double sink;

static double cpu_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return 1e3 * time.tv_sec + 1e-6 * time.tv_nsec;
}
#define COMPUTE(ms) for (double end = cpu_ms() + (ms); cpu_ms() < end;) for (int at = 0; at < 20000; at++) sink += at

APART void assemble(int ms) { COMPUTE(ms); }
APART void solve(int ms) { COMPUTE(ms + 1); }
APART void read_mesh(int ms) { usleep(1000 * ms); }
APART void mpi_checkpoint(int ms) { usleep(1000 * ms + 1); }
APART void count_up(long times) { while (times--) sink += 1; }

static void *exchange(void *tag) {
    int in, number = (int)(long)tag;
    read_mesh(me == 1 ? 30 : 10);
    MPI_Sendrecv(&me, 1, MPI_INT, (me + 1) % ranks, number, &in, 1, MPI_INT, (me + ranks - 1) % ranks, number, W,
                 MPI_STATUS_IGNORE);
    return NULL;
}

static void in_threads(int count) {
    pthread_t threads[2];
    for (long at = 0; at < count; at++) pthread_create(threads + at, NULL, exchange, (void *)at);
    for (int at = 0; at < count; at++) pthread_join(threads[at], NULL);
}

/* Very short pieces of work, with a look for a message that never comes. Then another is received. */
static void probe_in_vain(int ms) {
    int flag;
    for (int at = 0; at < 1000 * ms; at++) count_up(40), MPI_Iprobe(MPI_ANY_SOURCE, 99, W, &flag, MPI_STATUS_IGNORE);
    if (me == 0) MPI_Send(&me, 1, MPI_INT, 1, 0, W);
    MPI_Recv(&flag, 1, MPI_INT, 1 - me, 0, W, MPI_STATUS_IGNORE);
    if (me == 1) MPI_Send(&me, 1, MPI_INT, 0, 0, W);
}

/* ./NAME.so has the function NAME. It stays open until another is wanted, which is then loaded in its place. */
static void in_a_plug_in(const char *name, int ms) {
    static void *library;
    char path[64];
    if (library && !dlsym(library, name)) dlclose(library), library = NULL;
    sprintf(path, "./%s.so", name);
    if (!library) library = dlopen(path, RTLD_NOW);
    ((void (*)(int))dlsym(library, name))(ms);
}

static void *help_a_little(void *steps) {
    for (long step = 0; step < (long)steps; step++) solve(1), read_mesh(8);
    pause();
    return NULL;
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    int level, sum = 0, flag, steps = argc > 2 ? atoi(argv[2]) : 10, slow_ms = 30;
    pthread_t helper;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(W, &me);
    MPI_Comm_size(W, &ranks);
    if (IS("input") && me == 0 && scanf("%d", &slow_ms) != 1) MPI_Abort(W, 9);
    MPI_Bcast(&slow_ms, 1, MPI_INT, 0, W);
    if (IS("once") && access("was-run", F_OK) == 0) slow_ms = 10;
    if (IS("helper")) pthread_create(&helper, NULL, help_a_little, (void *)(long)steps);
    for (int step = 0; step < steps; step++) {
        int ms = me == 1 ? slow_ms : 10;
        if (IS("compute") || IS("helper")) assemble(ms), solve(20);
        else if (IS("short")) assemble(ms / 10), solve(1);
        else if (IS("count")) count_up(100000L * ms);
        else if (IS("named-like-mpi")) mpi_checkpoint(ms), read_mesh(20);
        else if (IS("in-turn") || IS("at-once")) in_threads(IS("in-turn") ? 1 : 2);
        else if (IS("tests-while-working")) for (int at = 0; at < ms; at++) solve(0), MPI_Iprobe(0, 0, W, &flag, MPI_STATUS_IGNORE);
        else if (IS("probes-in-vain")) probe_in_vain(ms);
        else if (IS("plug-ins")) in_a_plug_in(step < 5 ? "first" : "second", step < 5 ? ms : 10);
        else if (!IS("calls")) read_mesh(ms);
        if (IS("fork") && !fork()) exit(0);
        if (IS("fork")) wait(NULL);
        if (step == 8 && me == 1) {
            if (IS("crash")) raise(SIGSEGV);
            if (IS("killed")) raise(SIGKILL);
            if (IS("abort")) MPI_Abort(W, 7);
            if (IS("endless")) fclose(fopen("running", "w"));
        }
        MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, W);
    }
    if (me == 0) printf("sum %d of %d ms\n", sum, slow_ms);
    if (IS("once")) fclose(fopen("was-run", "w"));
    MPI_Finalize();
    return IS("fail") ? 3 : 0;
}
