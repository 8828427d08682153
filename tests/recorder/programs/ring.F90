! A ring on which rank 1 relaxes three times as long, for each of Fortran's three bindings of MPI.
module physics
contains
    subroutine relax(ms)
        integer :: ms, at
        real :: began, now
        real, volatile :: total
        call cpu_time(began)
        do
            do at = 1, 20000
                total = total + at
            end do
            call cpu_time(now)
            if (1000 * (now - began) > ms) exit
        end do
    end subroutine
end module

program ring
    use physics
#if BINDING == 3
    use mpi_f08
    type(MPI_Request) :: requests(2)
#elif BINDING == 2
    use mpi
    integer :: requests(2)
#else
    include 'mpif.h'
    integer :: requests(2)
#endif
    integer :: me, ranks, step, got, error
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, me, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    do step = 1, 10
        call relax(merge(30, 10, me == 1))
        call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, requests(1), error)
        call MPI_Isend(me, 1, MPI_INTEGER, mod(me + 1, ranks), 0, MPI_COMM_WORLD, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
        call MPI_Allreduce(MPI_IN_PLACE, got, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    end do
    if (me == 0) print '(a, i0)', 'sum ', got
    call MPI_Finalize(error)
end program
