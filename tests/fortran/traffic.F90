! pgshim counts the messages of one Fortran binding: -DMPIFH, -DUSE_MPI or -DUSE_F08. With none under
! way a Barrier makes no call of stock MPI, and a long wait sleeps. Link with tests/mpi/spy.c.

#ifdef USE_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program traffic
#if defined USE_F08
    use mpi_f08
#elif defined USE_MPI
    use mpi
#endif
    implicit none
#ifdef MPIFH
    include 'mpif.h'
#endif
    interface
        integer function spy_stock_calls() bind(c)
        end function
        subroutine spy_await_sleeps() bind(c)
        end subroutine
    end interface
    integer, parameter :: n = 9
    integer, volatile :: got(n), sent(n)
    integer :: rank, peer, e, i, ending, done, count, indices(2 * n), first_index
    logical :: flag
    HANDLE(MPI_Request) :: requests(2 * n)

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    peer = 1 - rank
    call MPI_Barrier(MPI_COMM_WORLD, e)

    ! MPICH 4.0's mpi_f08 counts these indices from 0, so no program can use them there.
    call PMPI_Ibarrier(MPI_COMM_SELF, requests(1), e)
    call PMPI_Waitany(1, requests, first_index, MPI_STATUS_IGNORE, e)

    do ending = 1, merge(6, 3, first_index == 1)
        call start(ending)
        done = 0
        do while (done < 2 * n)
            done = done + complete_some()
        end do
        call meet(0)
    end do

    do i = 1, n
        call MPI_Sendrecv(sent, 1, MPI_INTEGER, peer, 0, got, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
        call MPI_Send(sent, 1, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_WORLD, e)
        call MPI_Recv_init(got(i), 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(i), e)
        call MPI_Send_init(sent(i), 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(n + i), e)
    end do
    call MPI_Startall(2 * n, requests, e)
    call MPI_Waitall(2 * n, requests, MPI_STATUSES_IGNORE, e)
    do i = 1, 2 * n
        call MPI_Request_free(requests(i), e)
    end do
    call meet(0)

    call start(7)
    call meet(1)
    call MPI_Waitall(2 * n, requests, MPI_STATUSES_IGNORE, e)

    do i = 1, n
        call MPI_Send(sent, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, e)
    end do
    call meet(1)
    do i = 1, n
        call MPI_Recv(got, 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, e)
    end do
    call meet(0)

    call spy_await_sleeps()
    call MPI_Finalize(e)

contains

    subroutine start(value)
        integer, intent(in) :: value

        sent = value
        do i = 1, n
            call MPI_Irecv(got(i), 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(i), e)
            call MPI_Isend(sent(i), 1, MPI_INTEGER, peer, 0, MPI_COMM_WORLD, requests(n + i), e)
        end do
    end subroutine

    integer function complete_some() result(completed)
        flag = .true.
        count = 1
        select case (ending)
        case (1)
            call MPI_Wait(requests(done + 1), MPI_STATUS_IGNORE, e)
        case (2)
            call MPI_Test(requests(done + 1), flag, MPI_STATUS_IGNORE, e)
        case (3)
            call MPI_Testall(2 * n, requests, flag, MPI_STATUSES_IGNORE, e)
            count = 2 * n
        case (4)
            call MPI_Waitany(2 * n, requests, i, MPI_STATUS_IGNORE, e)
        case (5)
            call MPI_Waitsome(2 * n, requests, count, indices, MPI_STATUSES_IGNORE, e)
        case (6)
            call MPI_Testany(2 * n, requests, i, flag, MPI_STATUS_IGNORE, e)
        end select
        completed = merge(count, 0, flag)
    end function

    subroutine meet(stock_calls)
        integer, intent(in) :: stock_calls
        integer :: before

        before = spy_stock_calls()
        call MPI_Barrier(MPI_COMM_WORLD, e)
        if (spy_stock_calls() - before /= stock_calls .or. any(got /= sent)) then
            print *, 'rank', rank, 'ending', ending, 'stock calls', spy_stock_calls() - before, 'got', got
            error stop 1
        end if
    end subroutine
end program
