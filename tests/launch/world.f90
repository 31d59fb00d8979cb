! A ring of messages and some sums. Both families' mpi_f08 bypass the C MPI_Init and MPI_Finalize.
program world
    use mpi_f08
    implicit none
    integer :: rank, ranks, left, total, salt, given
    character(12) :: text

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call get_environment_variable('RANK', text)
    read (text, *) given
    if (rank /= given .or. ranks < 2) error stop 'wrong rank or size'
    call MPI_Sendrecv(rank, 1, MPI_INTEGER, modulo(rank + 1, ranks), 0, left, 1, MPI_INTEGER, &
                      MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    if (left /= modulo(rank - 1, ranks)) error stop 'wrong message'
    do salt = 1, 40
        call MPI_Allreduce(rank + salt, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
        if (total /= ranks * (ranks - 1) / 2 + ranks * salt) error stop 'wrong sum'
    end do
    call MPI_Finalize()
end program
