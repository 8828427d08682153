/* On four ranks: each kind of message, with a size in bytes that no other has, and each kind of collective. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
#define W MPI_COMM_WORLD
#define B MPI_BYTE
#define IGNORE MPI_STATUS_IGNORE
static char out[4096], in[4096], other[4096], pool[8192];

static void send_all(void) {
    MPI_Request q[2];
    MPI_Buffer_attach(pool, sizeof pool);
    MPI_Send(out, 1, B, 1, 0, W);
    MPI_Ssend(out, 2, B, 1, 0, W);
    MPI_Bsend(out, 3, B, 1, 0, W);
    MPI_Isend(out, 4, B, 1, 4, W, q); /* these two are received in the other order */
    MPI_Issend(out, 5, B, 1, 5, W, q + 1);
    MPI_Waitall(2, q, MPI_STATUSES_IGNORE);
    MPI_Send(out, 6, B, 1, 6, W);
    MPI_Send_init(out, 7, B, 1, 7, W, q);
    for (int time = 0; time < 2; time++) {
        MPI_Start(q);
        MPI_Wait(q, IGNORE);
    }
    MPI_Request_free(q);
    for (int size = 8; size <= 11; size++) {
        usleep(20000); /* so that the receiver probes in vain at first */
        MPI_Send(out, size, B, 1, 8, W);
    }
    MPI_Isend(out, 12, B, 1, 12, W, q);
    MPI_Request_free(q);
    MPI_Send(out, 13, B, 1, 13, W);
    MPI_Send(out, 99, B, MPI_PROC_NULL, 0, W);
}

static void receive_all(void) {
    MPI_Request q[2];
    MPI_Message message;
    int flag, index;
    for (int size = 1; size <= 3; size++) MPI_Recv(in, size, B, 0, 0, W, IGNORE);
    MPI_Irecv(in, 5, B, 0, 5, W, q);
    MPI_Irecv(other, 4, B, 0, 4, W, q + 1);
    MPI_Wait(q, IGNORE);
    MPI_Waitany(2, q, &index, IGNORE);
    MPI_Irecv(in, 6, B, MPI_ANY_SOURCE, MPI_ANY_TAG, W, q);
    MPI_Waitsome(1, q, &flag, &index, MPI_STATUSES_IGNORE);
    MPI_Recv_init(in, 7, B, 0, 7, W, q);
    for (int time = 0; time < 2; time++) {
        MPI_Startall(1, q);
        MPI_Waitall(1, q, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(q);
    MPI_Probe(0, 8, W, IGNORE);
    MPI_Recv(in, 8, B, 0, 8, W, IGNORE);
    do MPI_Iprobe(MPI_ANY_SOURCE, 8, W, &flag, IGNORE);
    while (!flag);
    MPI_Recv(in, 9, B, 0, 8, W, IGNORE);
    MPI_Mprobe(0, 8, W, &message, IGNORE);
    MPI_Mrecv(in, 10, B, &message, IGNORE);
    do MPI_Improbe(0, 8, W, &flag, &message, IGNORE);
    while (!flag);
    MPI_Imrecv(in, 11, B, &message, q);
    MPI_Wait(q, IGNORE);
    MPI_Irecv(in, 12, B, 0, 12, W, q);
    do MPI_Test(q, &flag, IGNORE);
    while (!flag);
    MPI_Irecv(in, 13, B, 2, 13, W, q); /* it is never sent */
    MPI_Cancel(q);
    MPI_Wait(q, IGNORE);
    MPI_Recv(in, 13, B, 0, 13, W, IGNORE);
    MPI_Recv(in, 99, B, MPI_PROC_NULL, 0, W, IGNORE);
}

int main(int argc, char **argv) {
    int me, four = 4, one = 1, counts[4] = {0}, at[4] = {0};
    MPI_Comm reversed, half, copy, between, ring;
    MPI_Request q;
    MPI_Win window;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(W, &me);
    if (me == 0) send_all();
    if (me == 1) receive_all();
    if (me == 2) MPI_Sendrecv(out, 14, B, me, 0, in, 14, B, me, 0, W, IGNORE);
    MPI_Barrier(W);
    if (me >= 2) MPI_Sendrecv_replace(in, 15, B, 5 - me, 0, 5 - me, 0, W, IGNORE);

    MPI_Comm_split(W, 0, -me, &reversed);
    MPI_Comm_dup(reversed, &copy);
    if (me == 3) { /* the same ends and tag in two communicators, received in the other order */
        MPI_Isend(out, 16, B, 3, 0, reversed, &q);
        MPI_Send(out, 17, B, 3, 0, copy);
        MPI_Wait(&q, IGNORE);
    } else if (me == 0) {
        MPI_Irecv(in, 17, B, 0, 0, copy, &q);
        MPI_Wait(&q, IGNORE);
        MPI_Recv(in, 16, B, 0, 0, reversed, IGNORE);
    }
    MPI_Bcast(in, 1, B, 1, reversed);
    MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, reversed);
    MPI_Comm_free(&copy);
    MPI_Comm_split(W, me / 2, me, &half);
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, half);
    MPI_Intercomm_create(half, 0, W, me < 2 ? 2 : 0, 0, &between);
    if (me == 1) MPI_Send(out, 18, B, 1, 0, between);
    if (me == 3) MPI_Recv(in, 18, B, 1, 0, between, IGNORE);

    MPI_Ibarrier(W, &q);
    MPI_Wait(&q, IGNORE);
    counts[me ^ 1] = 1;
    MPI_Alltoallv(out, counts, at, B, in, counts, at, B, W);
    MPI_Cart_create(W, 1, &four, &one, 0, &ring);
    MPI_Neighbor_allgather(out, 1, B, in, 1, B, ring);
    MPI_Win_create(other, 64, 1, MPI_INFO_NULL, W, &window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_File_open(W, argv[1], MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, me, out, 1, B, IGNORE);
    MPI_File_close(&file);
    MPI_Finalize();
}
