! One call of each kind from one Fortran binding: -DMPIFH, -DUSE_MPI or -DUSE_F08.

#ifdef USE_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program calls
#if defined USE_F08
    use mpi_f08
#elif defined USE_MPI
    use mpi
#endif
    implicit none
#ifdef MPIFH
    include 'mpif.h'
#endif
    integer, volatile :: numbers(16)
    integer :: rank, e
    logical :: flag
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Win) :: window

    numbers = 0
    call MPI_Init(e)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
    call MPI_Comm_rank(copy, rank, e)
    call MPI_Irecv(numbers(1), 3, MPI_INTEGER, 1 - rank, 0, copy, request, e)
    call MPI_Send(numbers(9), 3, MPI_INTEGER, 1 - rank, 0, copy, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    call MPI_Iprobe(MPI_ANY_SOURCE, 0, copy, flag, MPI_STATUS_IGNORE, e)
    call MPI_Win_create(numbers, 64_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, copy, window, e)
    call MPI_Win_fence(0, window, e)
    call MPI_Win_free(window, e)
    call MPI_File_open(copy, 'numbers', MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file, e)
    call MPI_File_write(file, numbers, 16, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_close(file, e)
    call MPI_Finalize(e)
end program
