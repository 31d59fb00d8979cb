! Non-blocking and persistent collectives through one Fortran binding: -DMPIFH, -DUSE_MPI or
! -DUSE_F08. Link with halves.c. A rank makes each collective once in the first form, and starts it
! twice in the second. Then it makes 4 more Iallreduce, and starts 2 more Allreduce_init.

#ifdef USE_F08
#define HANDLE(kind) type(kind)
#define VALUE_OF(handle) handle%MPI_VAL
#else
#define HANDLE(kind) integer
#define VALUE_OF(handle) handle
#endif

! Open MPI 4 has the persistent forms as an extension.
#ifdef WITH_MPIX
#define INIT(name) MPIX_/**/name/**/_init
#else
#define INIT(name) MPI_/**/name/**/_init
#endif

program requests_test
#if defined USE_F08
    use mpi_f08
#ifdef WITH_MPIX
    use mpi_f08_ext
#endif
#elif defined USE_MPI
    use mpi
#endif
    implicit none
#ifdef MPIFH
    include 'mpif.h'
#endif
    interface
        subroutine c_starts_sum(value, is_persistent, request) bind(c)
            integer :: value, request
            integer, value :: is_persistent
        end subroutine
        subroutine c_waits(request) bind(c)
            integer :: request
        end subroutine
    end interface
    integer, parameter :: ranks = 2, calls = 22, gap = -7
    integer, volatile :: mine(ranks), got(ranks, calls), message
    integer :: ones(ranks) = 1, places(ranks) = [0, 1], bytes(ranks) = [0, 4]
    integer(MPI_ADDRESS_KIND) :: addresses(ranks) = [0, 4]
    integer :: rank, peer, round = 0, first_index, e = -1, i
    logical :: flag
    HANDLE(MPI_Comm) :: ring
    HANDLE(MPI_Datatype) :: types(ranks)
    HANDLE(MPI_Request) :: requests(calls + 2), request

    call MPI_Init(e)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
    peer = 1 - rank
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [peer], [1], 1, [peer], [1], MPI_INFO_NULL, .false., ring, e)
    types = MPI_INTEGER

    ! MPICH 4.0's mpi_f08 counts these indices from 0, also for its own requests.
    call MPI_Irecv(message, 0, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, requests(1), e)
    call PMPI_Waitany(1, requests, first_index, MPI_STATUS_IGNORE, e)

    call fill()
    call start_all()
    call end_all_mixed()
    call require(all(VALUE_OF(requests) == VALUE_OF(MPI_REQUEST_NULL)), 'null requests', 0)

    call init_all()
    call fill()
    call MPI_Startall(calls, requests, e)
    call end_all_mixed()
    call fill()
    do i = 1, calls
        call MPI_Start(requests(merge(i, calls + 1 - i, rank == 0)), e)
    end do
    call MPI_Waitall(calls, requests, MPI_STATUSES_IGNORE, e)
    call check_all()
    do i = 1, calls
        call MPI_Request_free(requests(i), e)
        call require(VALUE_OF(requests(i)) == VALUE_OF(MPI_REQUEST_NULL), 'free', i)
    end do

    call each_single_ending()
    call across_languages()
    call MPI_Comm_free(ring, e)
    call MPI_Finalize(e)

contains

    ! Also requires that the last call has set `e` to success.
    subroutine require(right, what, which)
        logical, intent(in) :: right
        character(*), intent(in) :: what
        integer, intent(in) :: which

        if (.not. right .or. e /= MPI_SUCCESS) then
            print *, 'rank', rank, 'round', round, what, which, 'right', right, 'ierror', e
            error stop 1
        end if
    end subroutine

    integer function input(from, place)
        integer, intent(in) :: from, place

        input = 100 * round + 10 * from + place
    end function

    subroutine fill()
        round = round + 1
        mine = [input(rank, 1), input(rank, 2)]
        got = gap
        got(:, 1) = mine
        if (rank == 1) got(:, 5) = mine
        got(rank + 1, 6) = mine(1)
    end subroutine

    subroutine start_all()
        call MPI_Iallreduce(MPI_IN_PLACE, got(1, 1), 2, MPI_INTEGER, MPI_SUM, ring, requests(1), e)
        call MPI_Ireduce(mine, got(1, 2), 2, MPI_INTEGER, MPI_SUM, 1, ring, requests(2), e)
        call MPI_Ireduce_scatter(mine, got(1, 3), ones, MPI_INTEGER, MPI_SUM, ring, requests(3), e)
        call MPI_Ireduce_scatter_block(mine, got(1, 4), 1, MPI_INTEGER, MPI_SUM, ring, requests(4), e)
        call MPI_Ibcast(got(1, 5), 2, MPI_INTEGER, 1, ring, requests(5), e)
        call MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got(1, 6), 1, MPI_INTEGER, ring, requests(6), e)
        call MPI_Iallgatherv(mine, 1, MPI_INTEGER, got(1, 7), ones, places, MPI_INTEGER, ring, requests(7), e)
        call MPI_Ialltoall(mine, 1, MPI_INTEGER, got(1, 8), 1, MPI_INTEGER, ring, requests(8), e)
        call MPI_Ialltoallv(mine, ones, places, MPI_INTEGER, got(1, 9), ones, places, MPI_INTEGER, ring, requests(9), e)
        call MPI_Ialltoallw(mine, ones, bytes, types, got(1, 10), ones, bytes, types, ring, requests(10), e)
        call MPI_Igather(mine, 1, MPI_INTEGER, got(1, 11), 1, MPI_INTEGER, 1, ring, requests(11), e)
        call MPI_Igatherv(mine, 1, MPI_INTEGER, got(1, 12), ones, places, MPI_INTEGER, 1, ring, requests(12), e)
        call MPI_Iscatter(mine, 1, MPI_INTEGER, got(1, 13), 1, MPI_INTEGER, 1, ring, requests(13), e)
        call MPI_Iscatterv(mine, ones, places, MPI_INTEGER, got(1, 14), 1, MPI_INTEGER, 1, ring, requests(14), e)
        call MPI_Iscan(mine, got(1, 15), 2, MPI_INTEGER, MPI_SUM, ring, requests(15), e)
        call MPI_Iexscan(mine, got(1, 16), 2, MPI_INTEGER, MPI_SUM, ring, requests(16), e)
        call MPI_Ineighbor_allgather(mine, 1, MPI_INTEGER, got(1, 17), 1, MPI_INTEGER, ring, requests(17), e)
        call MPI_Ineighbor_allgatherv(mine, 1, MPI_INTEGER, got(1, 18), ones, places, MPI_INTEGER, ring, requests(18), e)
        call MPI_Ineighbor_alltoall(mine, 1, MPI_INTEGER, got(1, 19), 1, MPI_INTEGER, ring, requests(19), e)
        call MPI_Ineighbor_alltoallv(mine, ones, places, MPI_INTEGER, got(1, 20), ones, places, MPI_INTEGER, ring, requests(20), e)
        call MPI_Ineighbor_alltoallw(mine, ones, addresses, types, got(1, 21), ones, addresses, types, ring, requests(21), e)
        call MPI_Ibarrier(ring, requests(22), e)
    end subroutine

    subroutine init_all()
        call INIT(Allreduce)(MPI_IN_PLACE, got(1, 1), 2, MPI_INTEGER, MPI_SUM, ring, MPI_INFO_NULL, requests(1), e)
        call INIT(Reduce)(mine, got(1, 2), 2, MPI_INTEGER, MPI_SUM, 1, ring, MPI_INFO_NULL, requests(2), e)
        call INIT(Reduce_scatter)(mine, got(1, 3), ones, MPI_INTEGER, MPI_SUM, ring, MPI_INFO_NULL, requests(3), e)
        call INIT(Reduce_scatter_block)(mine, got(1, 4), 1, MPI_INTEGER, MPI_SUM, ring, MPI_INFO_NULL, requests(4), e)
        call INIT(Bcast)(got(1, 5), 2, MPI_INTEGER, 1, ring, MPI_INFO_NULL, requests(5), e)
        call INIT(Allgather)(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, got(1, 6), 1, MPI_INTEGER, ring, MPI_INFO_NULL, requests(6), e)
        call INIT(Allgatherv)(mine, 1, MPI_INTEGER, got(1, 7), ones, places, MPI_INTEGER, ring, MPI_INFO_NULL, requests(7), e)
        call INIT(Alltoall)(mine, 1, MPI_INTEGER, got(1, 8), 1, MPI_INTEGER, ring, MPI_INFO_NULL, requests(8), e)
        call INIT(Alltoallv)(mine, ones, places, MPI_INTEGER, got(1, 9), ones, places, MPI_INTEGER, ring, MPI_INFO_NULL, requests(9), e)
        call INIT(Alltoallw)(mine, ones, bytes, types, got(1, 10), ones, bytes, types, ring, MPI_INFO_NULL, requests(10), e)
        call INIT(Gather)(mine, 1, MPI_INTEGER, got(1, 11), 1, MPI_INTEGER, 1, ring, MPI_INFO_NULL, requests(11), e)
        call INIT(Gatherv)(mine, 1, MPI_INTEGER, got(1, 12), ones, places, MPI_INTEGER, 1, ring, MPI_INFO_NULL, requests(12), e)
        call INIT(Scatter)(mine, 1, MPI_INTEGER, got(1, 13), 1, MPI_INTEGER, 1, ring, MPI_INFO_NULL, requests(13), e)
        call INIT(Scatterv)(mine, ones, places, MPI_INTEGER, got(1, 14), 1, MPI_INTEGER, 1, ring, MPI_INFO_NULL, requests(14), e)
        call INIT(Scan)(mine, got(1, 15), 2, MPI_INTEGER, MPI_SUM, ring, MPI_INFO_NULL, requests(15), e)
        call INIT(Exscan)(mine, got(1, 16), 2, MPI_INTEGER, MPI_SUM, ring, MPI_INFO_NULL, requests(16), e)
        call INIT(Neighbor_allgather)(mine, 1, MPI_INTEGER, got(1, 17), 1, MPI_INTEGER, ring, MPI_INFO_NULL, requests(17), e)
        call INIT(Neighbor_allgatherv)(mine, 1, MPI_INTEGER, got(1, 18), ones, places, MPI_INTEGER, ring, MPI_INFO_NULL, requests(18), e)
        call INIT(Neighbor_alltoall)(mine, 1, MPI_INTEGER, got(1, 19), 1, MPI_INTEGER, ring, MPI_INFO_NULL, requests(19), e)
        call INIT(Neighbor_alltoallv)(mine, ones, places, MPI_INTEGER, got(1, 20), ones, places, MPI_INTEGER, ring, MPI_INFO_NULL, requests(20), e)
        call INIT(Neighbor_alltoallw)(mine, ones, addresses, types, got(1, 21), ones, addresses, types, ring, MPI_INFO_NULL, requests(21), e)
        call INIT(Barrier)(ring, MPI_INFO_NULL, requests(22), e)
    end subroutine

    subroutine check_column(column)
        integer, intent(in) :: column
        integer :: want(ranks), first(ranks), second(ranks)

        first = [input(0, 1), input(0, 2)]
        second = [input(1, 1), input(1, 2)]
        want = gap
        select case (column)
        case (1, 2)
            want = first + second
        case (3, 4)
            want(1) = first(rank + 1) + second(rank + 1)
        case (5)
            want = second
        case (6, 7, 11, 12)
            want = [first(1), second(1)]
        case (8:10)
            want = [first(rank + 1), second(rank + 1)]
        case (13, 14)
            want(1) = second(rank + 1)
        case (15)
            want = first + rank * second
        case (16)
            want = first
        case (17:21)
            want(1) = input(peer, 1)
        end select
        if (rank == 0 .and. any(column == [2, 11, 12, 16])) return
        call require(all(got(:, column) == want), 'result', column)
    end subroutine

    subroutine check_all()
        integer :: column

        do column = 1, calls
            call check_column(column)
        end do
    end subroutine

    ! Each request must be named once, and its result be there by then.
    subroutine end_all_mixed()
        integer :: left, count, indices(calls + 2), k, at, turn
        logical :: is_done(calls + 2)

        message = gap
        call MPI_Irecv(message, 1, MPI_INTEGER, peer, 0, ring, requests(calls + 1), e)
        call MPI_Isend(mine, 1, MPI_INTEGER, peer, 0, ring, requests(calls + 2), e)
        is_done = .false.
        turn = 0
        left = calls + 2
        do while (left > 0)
            count = 1
            flag = .true.
            turn = turn + 1
            e = -1
            select case (merge(1 + mod(turn, 2), 1 + mod(turn, 4), turn < 12))
            case (1)
                call MPI_Waitany(calls + 2, requests, indices(1), MPI_STATUS_IGNORE, e)
            case (2)
                call MPI_Testany(calls + 2, requests, indices(1), flag, MPI_STATUS_IGNORE, e)
            case (3)
                call MPI_Waitsome(calls + 2, requests, count, indices, MPI_STATUSES_IGNORE, e)
            case (4)
                call MPI_Testsome(calls + 2, requests, count, indices, MPI_STATUSES_IGNORE, e)
            end select
            call require(count /= MPI_UNDEFINED, 'count', left)
            do k = 1, merge(count, 0, flag)
                at = indices(k) + 1 - first_index
                call require(at >= 1 .and. at <= calls + 2, 'index', at)
                call require(.not. is_done(at), 'named twice', at)
                is_done(at) = .true.
                if (at <= calls) call check_column(at)
                left = left - 1
            end do
        end do
        call require(message == input(peer, 1), 'message', message)
    end subroutine

    subroutine each_single_ending()
        integer :: ending
#ifdef USE_F08
        type(MPI_Status) :: status
#else
        integer :: status(MPI_STATUS_SIZE)
#endif

        do ending = 1, 3
            call fill()
            call MPI_Iallreduce(MPI_IN_PLACE, got, 2, MPI_INTEGER, MPI_SUM, ring, requests(1), e)
            flag = .false.
            do while (.not. flag)
                if (ending == 1) call MPI_Test(requests(1), flag, status, e)
                if (ending == 2) call MPI_Testall(1, requests, flag, MPI_STATUSES_IGNORE, e)
                if (ending == 3) call MPI_Request_get_status(requests(1), flag, status, e)
            end do
            call check_column(1)
            call require((VALUE_OF(requests(1)) == VALUE_OF(MPI_REQUEST_NULL)) .eqv. ending < 3, 'handle', ending)
            call MPI_Wait(requests(1), status, e)
        end do
    end subroutine

    subroutine across_languages()
        call fill()
        call c_starts_sum(got(1, 1), 0, VALUE_OF(request))
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
        call check_column(1)

        call fill()
        call c_starts_sum(got(1, 1), 1, VALUE_OF(request))
        call MPI_Wait(request, MPI_STATUS_IGNORE, e)
        call check_column(1)
        call fill()
        call MPI_Start(request, e)
        call c_waits(VALUE_OF(request))
        call check_column(1)
        call MPI_Request_free(request, e)
    end subroutine
end program
