! Every collective through one Fortran binding: -DMPIFH, -DUSE_MPI or -DUSE_F08. Checks each result
! against its own arithmetic. Rank 0 prints "COLLECTIVE CALLS" for the calls of all ranks together.
! The argument "mixed" keeps to the calls that mixed.c makes too, after MPI_Init_thread.

#ifdef USE_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

module cases
#if defined USE_F08
    use mpi_f08
#elif defined USE_MPI
    use mpi
#endif
    implicit none
#ifdef MPIFH
    include 'mpif.h'
#endif
    integer, parameter :: n = 1000
    integer :: rank, ranks, total ! total: the sum of rank + 1
    integer :: e = -1
    logical :: is_stock ! whether the calls go to stock MPI
    character(20) :: names(22) = ''
    integer :: made(22) = 0
    HANDLE(MPI_Comm) :: comm
    HANDLE(MPI_Datatype) :: op_type ! the one that `join` must be given

contains

    ! Follows each collective call.
    subroutine did(name, right)
        character(*), intent(in) :: name
        logical, intent(in) :: right
        integer :: i

        i = 1
        do while (names(i) /= name .and. names(i) /= '')
            i = i + 1
        end do
        names(i) = name
        made(i) = made(i) + 1
        if (.not. right .or. e /= MPI_SUCCESS) then
            print *, 'rank', rank, 'call', made(i), 'of ', name, ': right', right, 'ierror', e
            error stop 1
        end if
        e = -1
    end subroutine

    subroutine the_nine()
        integer :: i, r, a(n), b(n), wide(ranks), got(ranks), counts(ranks), offsets(ranks)

        a = [(i * (rank + 1), i = 1, n)]
        call MPI_Allreduce(a, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('allreduce', all(b == [(i * total, i = 1, n)]))
        b = a
        call MPI_Bcast(b, n, MPI_INTEGER, ranks - 1, comm, e)
        call did('bcast', all(b == [(i * ranks, i = 1, n)]))
        call MPI_Barrier(comm, e)
        call did('barrier', .true.)
        b = 0
        call MPI_Reduce(a, b, n, MPI_INTEGER, MPI_MAX, 1, comm, e)
        call did('reduce', rank /= 1 .or. all(b == [(i * ranks, i = 1, n)]))
        call MPI_Reduce_scatter_block(a, b, 2, MPI_INTEGER, MPI_SUM, comm, e)
        call did('reduce_scatter_block', all(b(:2) == [2 * rank + 1, 2 * rank + 2] * total))

        counts = [(r, r = 1, ranks)]
        offsets = [(r * (r - 1) / 2, r = 1, ranks)]
        call MPI_Reduce_scatter(a, b, counts, MPI_INTEGER, MPI_SUM, comm, e)
        call did('reduce_scatter', all(b(:rank + 1) == [((offsets(rank + 1) + i) * total, i = 1, rank + 1)]))
        call MPI_Allgather(a, 2, MPI_INTEGER, b, 2, MPI_INTEGER, comm, e)
        call did('allgather', all(b(:2 * ranks) == [(r, 2 * r, r = 1, ranks)]))
        call MPI_Allgatherv(a, rank + 1, MPI_INTEGER, b, counts, offsets, MPI_INTEGER, comm, e)
        call did('allgatherv', all(b(:total) == [((i * r, i = 1, r), r = 1, ranks)]))
        wide = [(100 * rank + r, r = 0, ranks - 1)]
        call MPI_Alltoall(wide, 1, MPI_INTEGER, got, 1, MPI_INTEGER, comm, e)
        call did('alltoall', all(got == [(100 * r + rank, r = 0, ranks - 1)]))
    end subroutine

    subroutine in_place()
        integer :: i, r, a(n), b(n), counts(ranks), offsets(ranks)

        a = [(i * (rank + 1), i = 1, n)]
        b = a
        call MPI_Allreduce(MPI_IN_PLACE, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('allreduce', all(b == [(i * total, i = 1, n)]))
        b = a
        if (rank == 0) then
            call MPI_Reduce(MPI_IN_PLACE, b, n, MPI_INTEGER, MPI_SUM, 0, comm, e)
        else
            call MPI_Reduce(a, b, n, MPI_INTEGER, MPI_SUM, 0, comm, e)
        end if
        call did('reduce', rank /= 0 .or. all(b == [(i * total, i = 1, n)]))
        b = a
        call MPI_Reduce_scatter_block(MPI_IN_PLACE, b, 1, MPI_INTEGER, MPI_SUM, comm, e)
        call did('reduce_scatter_block', b(1) == (rank + 1) * total)

        counts = 1
        offsets = [(ranks - r, r = 1, ranks)]
        b = a
        call MPI_Reduce_scatter(MPI_IN_PLACE, b, counts, MPI_INTEGER, MPI_SUM, comm, e)
        call did('reduce_scatter', b(1) == (rank + 1) * total)
        b = 0
        b(rank + 1) = rank + 1
        call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, b, 1, MPI_INTEGER, comm, e)
        call did('allgather', all(b(:ranks) == [(r, r = 1, ranks)]))
        b = 0
        b(ranks - rank) = rank + 1
        call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, b, counts, offsets, MPI_INTEGER, comm, e)
        call did('allgatherv', all(b(:ranks) == [(r, r = ranks, 1, -1)]))
        b(:ranks) = [(100 * rank + r, r = 0, ranks - 1)]
        call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, b, 1, MPI_INTEGER, comm, e)
        call did('alltoall', all(b(:ranks) == [(100 * r + rank, r = 0, ranks - 1)]))
    end subroutine

    ! A datatype of one integer at an absolute address.
    function at(variable)
        HANDLE(MPI_Datatype) :: at
        integer, volatile :: variable
        integer(MPI_ADDRESS_KIND) :: address(1)
        integer :: ignored

        call MPI_Get_address(variable, address(1), ignored)
        call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, at, ignored)
        call MPI_Type_commit(at, ignored)
    end function

    subroutine bottom()
        integer, volatile :: mine, everyone(ranks)
        HANDLE(MPI_Datatype) :: at_mine, at_everyone
        integer :: r

        mine = rank + 7
        at_mine = at(mine)
        at_everyone = at(everyone(1))
        call MPI_Allgather(MPI_BOTTOM, 1, at_mine, MPI_BOTTOM, 1, at_everyone, comm, e)
        call did('allgather', all(everyone == [(r + 7, r = 0, ranks - 1)]))
        call MPI_Bcast(MPI_BOTTOM, 1, at_mine, 1, comm, e)
        call did('bcast', mine == 8)
        call MPI_Type_free(at_mine, r)
        call MPI_Type_free(at_everyone, r)
    end subroutine

#define REDUCES(variable, datatype, op, input, output) \
        variable = input; \
        call MPI_Allreduce(MPI_IN_PLACE, variable, 1, datatype, op, comm, e); \
        call did('allreduce', all([variable == output]))

    subroutine fortran_types()
        integer(1) :: i1
        integer(2) :: i2
        integer(4) :: i4, i_pair(2)
        integer(8) :: i8
        real :: r, r_pair(2)
        double precision :: d, d_pair(2)
        complex :: c
        complex(8) :: z
        logical :: l, truth
        character(5) :: word

        REDUCES(i1, MPI_INTEGER1, MPI_MIN, int(-rank, 1), 1 - ranks)
        REDUCES(i2, MPI_INTEGER2, MPI_SUM, int(300 * (rank + 1), 2), 300 * total)
        REDUCES(i4, MPI_INTEGER4, MPI_BOR, 2**rank, 2**ranks - 1)
        REDUCES(i8, MPI_INTEGER8, MPI_SUM, -2_8**40 * (rank + 1), -2_8**40 * total)
        REDUCES(r, MPI_REAL, MPI_SUM, 0.5 * (rank + 1), 0.5 * total)
        REDUCES(r, MPI_REAL4, MPI_MAX, -0.5 * rank, 0.0)
        REDUCES(d, MPI_DOUBLE_PRECISION, MPI_SUM, 0.25d0 * (rank + 1), 0.25d0 * total)
        REDUCES(d, MPI_REAL8, MPI_PROD, 2d0, 2d0**ranks)
        REDUCES(c, MPI_COMPLEX, MPI_PROD, (0, 2), (0, 2)**ranks)
        REDUCES(c, MPI_COMPLEX8, MPI_SUM, cmplx(1, rank + 1), cmplx(ranks, total))
        REDUCES(z, MPI_DOUBLE_COMPLEX, MPI_SUM, cmplx(1, rank + 1, 8), cmplx(ranks, total, 8))
        REDUCES(z, MPI_COMPLEX16, MPI_PROD, (1, 1), (1, 1)**ranks)
        REDUCES(i_pair, MPI_2INTEGER, MPI_MAXLOC, ([min(rank, 1), rank]), 1)
        REDUCES(r_pair, MPI_2REAL, MPI_MINLOC, ([real(-rank), real(-rank)]), 1 - ranks)
        REDUCES(d_pair, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, ([0d0, dble(-rank)]), ([0, 1 - ranks]))

        ! Compilers differ on the bits of .true., and the MPI was built for one of them.
        l = .true.
        truth = .true.
        call MPI_Reduce_local(l, truth, 1, MPI_LOGICAL, MPI_LAND, e)
        l = rank == 1
        call MPI_Allreduce(MPI_IN_PLACE, l, 1, MPI_LOGICAL, MPI_LOR, comm, e)
        call did('allreduce', transfer(l, 0) == transfer(truth, 0))
        l = rank /= 1
        call MPI_Allreduce(MPI_IN_PLACE, l, 1, MPI_LOGICAL, MPI_LAND, comm, e)
        call did('allreduce', transfer(l, 0) == 0)

        word = merge('hello', '     ', rank == 0)
        call MPI_Bcast(word, len(word), MPI_CHARACTER, 0, comm, e)
        call did('bcast', word == 'hello')
    end subroutine

    ! The compiler copies these, or passes a descriptor. The elements between must stay as they are.
    subroutine sections()
        integer :: i, r, a(12), b(3 * ranks), grid(4, 5), expected(4, 5)

        a = [(i * (rank + 1), i = 1, 12)]
        call MPI_Bcast(a(1:12:3), 4, MPI_INTEGER, 1, comm, e)
        call did('bcast', all(a == [(i * merge(2, rank + 1, mod(i, 3) == 1), i = 1, 12)]))
        grid = rank
        expected = rank
        expected(2:3, 2:4) = 0
        call MPI_Bcast(grid(2:3, 2:4), 6, MPI_INTEGER, 0, comm, e)
        call did('bcast', all(grid == expected))
        a = [(i * (rank + 1), i = 1, 12)]
        call MPI_Allgather(a(2:10:4), 3, MPI_INTEGER, b, 3, MPI_INTEGER, comm, e)
        call did('allgather', all(b == [(2 * r, 6 * r, 10 * r, r = 1, ranks)]))
        grid = rank + 1
        expected = rank + 1
        expected(:, 3) = total
        call MPI_Allreduce(MPI_IN_PLACE, grid(:, 3), 4, MPI_INTEGER, MPI_SUM, comm, e)
        call did('allreduce', all(grid == expected))
    end subroutine

    ! No datatype has this handle.
    function rubbish()
        HANDLE(MPI_Datatype) :: rubbish

        rubbish = transfer(123456789, rubbish)
    end function

    ! Two integers, with one between them that is not data.
    function spaced_pair()
        HANDLE(MPI_Datatype) :: spaced_pair
        integer :: ignored

        call MPI_Type_vector(2, 1, 2, MPI_INTEGER, spaced_pair, ignored)
        call MPI_Type_commit(spaced_pair, ignored)
    end function

    ! What does not count on a rank is rubbish there. Uneven blocks lie in reverse order.
    subroutine gathers(root, is_in_place)
        integer, intent(in) :: root
        logical, intent(in) :: is_in_place
        integer :: i, r, a(n), b(n), counts(ranks), offsets(ranks), even(2 * ranks), uneven(total)

        a = [(i * (rank + 1), i = 1, n)]
        counts = [(r, r = 1, ranks)]
        offsets = [(total - r * (r + 1) / 2, r = 1, ranks)]
        even = [(r, 2 * r, r = 1, ranks)]
        uneven = [((i * r, i = 1, r), r = ranks, 1, -1)]

        b = 0
        if (rank /= root) then
            call MPI_Gather(a, 2, MPI_INTEGER, b, -7, rubbish(), root, comm, e)
        else if (is_in_place) then
            b(2 * rank + 1:2 * rank + 2) = a(:2)
            call MPI_Gather(MPI_IN_PLACE, -7, rubbish(), b, 2, MPI_INTEGER, root, comm, e)
        else
            call MPI_Gather(a, 2, MPI_INTEGER, b, 2, MPI_INTEGER, root, comm, e)
        end if
        call did('gather', all(b(:2 * ranks) == merge(even, 0, rank == root)))

        b = 0
        if (rank /= root) then
            call MPI_Gatherv(a, rank + 1, MPI_INTEGER, b, -counts, -offsets, rubbish(), root, comm, e)
        else if (is_in_place) then
            b(offsets(rank + 1) + 1:offsets(rank + 1) + rank + 1) = a(:rank + 1)
            call MPI_Gatherv(MPI_IN_PLACE, -7, rubbish(), b, counts, offsets, MPI_INTEGER, root, comm, e)
        else
            call MPI_Gatherv(a, rank + 1, MPI_INTEGER, b, counts, offsets, MPI_INTEGER, root, comm, e)
        end if
        call did('gatherv', all(b(:total) == merge(uneven, 0, rank == root)))
    end subroutine

    subroutine scatters(root, is_in_place)
        integer, intent(in) :: root
        logical, intent(in) :: is_in_place
        integer :: i, r, a(n), b(n), counts(ranks), offsets(ranks)
        logical :: gets

        a = [(i + 100 * rank, i = 1, n)]
        counts = [(r, r = 1, ranks)]
        offsets = [(total - r * (r + 1) / 2, r = 1, ranks)]
        gets = rank /= root .or. .not. is_in_place

        b = 0
        if (rank /= root) then
            call MPI_Scatter(a, -7, rubbish(), b, 2, MPI_INTEGER, root, comm, e)
        else if (is_in_place) then
            call MPI_Scatter(a, 2, MPI_INTEGER, MPI_IN_PLACE, -7, rubbish(), root, comm, e)
        else
            call MPI_Scatter(a, 2, MPI_INTEGER, b, 2, MPI_INTEGER, root, comm, e)
        end if
        call did('scatter', all(b == [(merge(100 * root + 2 * rank + i, 0, gets .and. i <= 2), i = 1, n)]))

        b = 0
        if (rank /= root) then
            call MPI_Scatterv(a, -counts, -offsets, rubbish(), b, rank + 1, MPI_INTEGER, root, comm, e)
        else if (is_in_place) then
            call MPI_Scatterv(a, counts, offsets, MPI_INTEGER, MPI_IN_PLACE, -7, rubbish(), root, comm, e)
        else
            call MPI_Scatterv(a, counts, offsets, MPI_INTEGER, b, rank + 1, MPI_INTEGER, root, comm, e)
        end if
        call did('scatterv', &
                 all(b == [(merge(100 * root + offsets(rank + 1) + i, 0, gets .and. i <= rank + 1), i = 1, n)]))
    end subroutine

    subroutine scans()
        integer :: i, a(n), b(n), below

        a = [(i * (rank + 1), i = 1, n)]
        below = rank * (rank + 1) / 2
        call MPI_Scan(a, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('scan', all(b == a + [(i * below, i = 1, n)]))
        call MPI_Exscan(a, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('exscan', rank == 0 .or. all(b == [(i * below, i = 1, n)]))
        b = a
        call MPI_Scan(MPI_IN_PLACE, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('scan', all(b == a + [(i * below, i = 1, n)]))
        b = a
        call MPI_Exscan(MPI_IN_PLACE, b, n, MPI_INTEGER, MPI_SUM, comm, e)
        call did('exscan', rank == 0 .or. all(b == [(i * below, i = 1, n)]))
    end subroutine

    ! A column of 3 for each peer, that holds two values from `first` up: side by side, or `is_spaced`.
    pure function columns(first, is_spaced)
        integer, intent(in) :: first(:)
        logical, intent(in) :: is_spaced(:)
        integer :: i, columns(3, size(first))

        do i = 1, size(first)
            columns(:, i) = merge([first(i), 0, first(i) + 1], [first(i), first(i) + 1, 0], is_spaced(i))
        end do
    end function

    subroutine alltoalls()
        integer :: r, peers(ranks), a(3, ranks), b(3, ranks), twos(ranks), bytes(ranks)
        logical :: odd(ranks), none(ranks)
        HANDLE(MPI_Datatype) :: pair, send_types(ranks), types(ranks)

        peers = [(r, r = 0, ranks - 1)]
        twos = 2
        bytes = 12 * peers
        odd = mod(peers, 2) == 1
        none = .false.

        a = columns(100 * rank + 10 * peers, none)
        b = 0
        call MPI_Alltoallv(a, twos, 3 * peers, MPI_INTEGER, b, twos, 3 * peers(ranks:1:-1), MPI_INTEGER, comm, e)
        call did('alltoallv', all(b(:, ranks:1:-1) == columns(100 * peers + 10 * rank, none)))
        call MPI_Alltoallv(MPI_IN_PLACE, -twos, -twos, rubbish(), a, twos, 3 * peers, MPI_INTEGER, comm, e)
        call did('alltoallv', all(a == columns(100 * peers + 10 * rank, none)))

        pair = spaced_pair()
        send_types = merge(pair, MPI_INTEGER, odd)
        types = merge(MPI_INTEGER, pair, odd)
        a = columns(100 * rank + 10 * peers, odd)
        b = 0
        call MPI_Alltoallw(a, merge(1, 2, odd), bytes, send_types, b, merge(2, 1, odd), bytes, types, comm, e)
        call did('alltoallw', all(b == columns(100 * peers + 10 * rank, .not. odd)))
        types = rubbish()
        call MPI_Alltoallw(MPI_IN_PLACE, -twos, -twos, types, a, merge(1, 2, odd), bytes, send_types, comm, e)
        call did('alltoallw', all(a == columns(100 * peers + 10 * rank, odd)))
        call MPI_Type_free(pair, r)
    end subroutine

    ! The lists are as long as a rank has neighbours. A column of MPI_PROC_NULL stays empty.
    subroutine neighbours(topology, sources, targets)
        HANDLE(MPI_Comm), intent(in) :: topology
        integer, intent(in) :: sources(:), targets(:)
        integer :: i, a(3, size(targets)), b(3, size(sources)), is_there(3, size(sources))
        integer :: ins(size(sources)), outs(size(targets))
        logical :: odd_ins(size(sources)), odd_outs(size(targets))
        HANDLE(MPI_Datatype) :: pair, send_types(size(targets)), types(size(sources))

        ins = [(i, i = 0, size(sources) - 1)]
        outs = [(i, i = 0, size(targets) - 1)]
        odd_ins = mod(ins, 2) == 1
        odd_outs = mod(outs, 2) == 1
        is_there = spread(merge(1, 0, sources /= MPI_PROC_NULL), 1, 3)

        b = 0
        call MPI_Neighbor_allgather([100 * rank, 100 * rank + 1, 0], 3, MPI_INTEGER, b, 3, MPI_INTEGER, topology, e)
        call did('neighbor_allgather', all(b == is_there * columns(100 * sources, ins < 0)))
        b = 0
        call MPI_Neighbor_allgatherv([100 * rank, 100 * rank + 1], 2, MPI_INTEGER, &
                                     b, 0 * ins + 2, 3 * ins, MPI_INTEGER, topology, e)
        call did('neighbor_allgatherv', all(b == is_there * columns(100 * sources, ins < 0)))

        a = columns(100 * rank + 10 * targets, outs < 0)
        b = 0
        call MPI_Neighbor_alltoall(a, 3, MPI_INTEGER, b, 3, MPI_INTEGER, topology, e)
        call did('neighbor_alltoall', all(b == is_there * columns(100 * sources + 10 * rank, ins < 0)))
#if defined USE_F08 && defined ON_MPICH
        ! That binding takes every topology for a distributed graph in the last two, and aborts.
        call MPI_Topo_test(topology, i)
        if (i == MPI_CART) return
#endif
        b = 0
        call MPI_Neighbor_alltoallv(a, 0 * outs + 2, 3 * outs, MPI_INTEGER, &
                                    b, 0 * ins + 2, 3 * ins, MPI_INTEGER, topology, e)
        call did('neighbor_alltoallv', all(b == is_there * columns(100 * sources + 10 * rank, ins < 0)))

#ifdef ON_MPICH
        ! Stock MPICH 4.0 mixes up the two degrees here, and reads counts that it never set.
        if (is_stock .and. size(sources) /= size(targets)) return
#endif

        pair = spaced_pair()
        send_types = merge(pair, MPI_INTEGER, odd_outs)
        types = merge(MPI_INTEGER, pair, odd_ins)
        a = columns(100 * rank + 10 * targets, odd_outs)
        b = 0
        call MPI_Neighbor_alltoallw(a, merge(1, 2, odd_outs), int(12 * outs, MPI_ADDRESS_KIND), send_types, &
                                    b, merge(2, 1, odd_ins), int(12 * ins, MPI_ADDRESS_KIND), types, topology, e)
        call did('neighbor_alltoallw', all(b == is_there * columns(100 * sources + 10 * rank, .not. odd_ins)))
        call MPI_Type_free(pair, i)
    end subroutine

    ! A grid with more neighbours than ranks, and a graph in which a rank has more on one side.
    subroutine topologies()
        HANDLE(MPI_Comm) :: topology
        integer :: r, around(4)
        integer, allocatable :: sources(:), targets(:)

        call MPI_Cart_create(comm, 2, [1, ranks], [.false., .false.], .false., topology, r)
        call MPI_Cart_shift(topology, 0, 1, around(1), around(2), r)
        call MPI_Cart_shift(topology, 1, 1, around(3), around(4), r)
        call neighbours(topology, around, around)
        call MPI_Comm_free(topology, r)

        sources = [(r, r = rank, 0, -1)]
        targets = [(r, r = rank, ranks - 1)]
        call MPI_Dist_graph_create_adjacent(comm, size(sources), sources, sources, size(targets), targets, &
                                            targets, MPI_INFO_NULL, .false., topology, r)
        call neighbours(topology, sources, targets)
        call MPI_Comm_free(topology, r)
    end subroutine

    ! Writes the digits of one number before those of the other. An element is an integer or a spaced pair.
    subroutine join(input, inout, length, datatype)
#ifdef USE_F08
        use iso_c_binding
        type(c_ptr), value :: input, inout
        integer, pointer :: left(:), right(:)
#else
        integer :: input(*), inout(*)
#define left input
#define right inout
#endif
        integer :: length, i, width
        HANDLE(MPI_Datatype) :: datatype

        if (datatype /= op_type) error stop 'the op got another datatype'
        width = merge(1, 3, datatype == MPI_INTEGER)
#ifdef USE_F08
        call c_f_pointer(input, left, [width * length])
        call c_f_pointer(inout, right, [width * length])
#endif
        do i = 1, width * length
            if (width == 1 .or. mod(i, 3) /= 2) right(i) = left(i) * 10**(int(log10(right(i) + 0.5)) + 1) + right(i)
        end do
    end subroutine
#undef left
#undef right

    ! Elements of op_type, that each hold what `join` makes of the ranks from `first` to `last`.
    function joined(first, last)
        integer, intent(in) :: first, last
        integer :: i, r, joined(3 * n)

        joined = 0
        do r = first, last
            joined = 10 * joined + [(1 + mod(r + i, 9), i = 1, 3 * n)]
        end do
        if (op_type /= MPI_INTEGER) joined(2::3) = -1
    end function

    subroutine users_op(datatype, width)
        HANDLE(MPI_Datatype), intent(in) :: datatype
        integer, intent(in) :: width
        HANDLE(MPI_Op) :: op
        integer :: r, a(3 * n), b(3 * n), whole(3 * n), length

        op_type = datatype
        length = 3 * n / width
        a = joined(rank, rank)
        whole = joined(0, ranks - 1)
        call MPI_Op_create(join, .false., op, r)
        b = a
        call MPI_Allreduce(MPI_IN_PLACE, b, length, datatype, op, comm, e)
        call did('allreduce', all(b == whole))
        b = -1
        call MPI_Reduce(a, b, length, datatype, op, 1, comm, e)
        call did('reduce', rank /= 1 .or. all(b == whole))
        b = -1
        call MPI_Scan(a, b, length, datatype, op, comm, e)
        call did('scan', all(b == joined(0, rank)))
        b = -1
        call MPI_Exscan(a, b, length, datatype, op, comm, e)
        call did('exscan', rank == 0 .or. all(b == joined(0, rank - 1)))
        b = -1
        call MPI_Reduce_scatter_block(a, b, 6 / width, datatype, op, comm, e)
        call did('reduce_scatter_block', all(b(:6) == whole(6 * rank + 1:6 * rank + 6)))
        b = -1
        call MPI_Reduce_scatter(a, b, [(6 / width, r = 1, ranks)], datatype, op, comm, e)
        call did('reduce_scatter', all(b(:6) == whole(6 * rank + 1:6 * rank + 6)))
        call MPI_Op_free(op, r)
    end subroutine

    subroutine users_ops()
        HANDLE(MPI_Datatype) :: pair
        integer :: ignored

        pair = spaced_pair()
        call users_op(MPI_INTEGER, 1)
        call users_op(pair, 3)
        call MPI_Type_free(pair, ignored)
    end subroutine

    ! Two calls that stock MPI must get, with their sentinels.
    subroutine left_to_stock()
        integer :: a(2)

        a = rank + 1
        call MPI_Allreduce(MPI_IN_PLACE, a, 0, MPI_INTEGER, MPI_SUM, comm, e)
        call did('allreduce', all(a == rank + 1))
        call MPI_Bcast(a, 0, MPI_INTEGER, 0, comm, e)
        call did('bcast', all(a == rank + 1))
    end subroutine

    ! What was sent before a Barrier is found after it.
    subroutine queries()
#ifdef USE_F08
        type(MPI_Status) :: status, statuses(1)
#else
        integer :: status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, 1)
#endif
        HANDLE(MPI_Request) :: requests(1)
        integer :: a(1), b(1)
        logical :: probed, tested

        a = rank
        call MPI_Irecv(b, 1, MPI_INTEGER, MPI_ANY_SOURCE, 2, comm, requests(1), e)
        call MPI_Send(a, 1, MPI_INTEGER, mod(rank + 1, ranks), 1, comm, e)
        call MPI_Send(a, 1, MPI_INTEGER, mod(rank + 1, ranks), 2, comm, e)
        call MPI_Barrier(comm, e)
        call MPI_Iprobe(MPI_ANY_SOURCE, 1, comm, probed, status, e)
        call MPI_Testall(1, requests, tested, statuses, e)
        call did('barrier', probed .and. tested)
        call MPI_Recv(a, 1, MPI_INTEGER, MPI_ANY_SOURCE, 1, comm, status, e)
    end subroutine

#ifdef USE_F08
    subroutine without_ierror()
        integer :: mine, result

        mine = rank + 1
        call MPI_Allreduce(mine, result, 1, MPI_INTEGER, MPI_SUM, comm)
        e = MPI_SUCCESS
        call did('allreduce', result == total)
        call MPI_Barrier(comm)
        e = MPI_SUCCESS
        call did('barrier', .true.)
    end subroutine
#endif

    subroutine run() bind(c, name='run')
        character(8) :: argument
        integer :: i, provided

        call get_command_argument(1, argument)
        is_stock = argument == 'stock'
        if (argument == 'mixed') then
            call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
            if (e /= MPI_SUCCESS .or. provided < MPI_THREAD_FUNNELED) error stop 2
        else
#ifdef USE_F08
            call MPI_Init()
#else
            call MPI_Init(e)
#endif
        end if
        comm = MPI_COMM_WORLD
        call MPI_Comm_rank(comm, rank, e)
        call MPI_Comm_size(comm, ranks, e)
        total = ranks * (ranks + 1) / 2
        e = -1

        call the_nine()
        if (argument /= 'mixed') then
            call in_place()
            call bottom()
            call fortran_types()
            call sections()
            do i = 0, 1
                call gathers(i, i == 1)
                call scatters(1 - i, i == 1)
            end do
            call scans()
            call alltoalls()
            call topologies()
            call users_ops()
            call left_to_stock()
            ! Stock MPICH 5 and Intel MPI do not always keep to that.
            if (.not. is_stock) call queries()
#ifdef USE_F08
            call without_ierror()
#endif
            call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm, e)
            call MPI_Comm_rank(comm, rank, e)
            call the_nine()
            call MPI_Comm_free(comm, e)
        end if
        if (rank == 0) print '(a, 1x, i0)', (trim(names(i)), made(i) * ranks, i = 1, count(made > 0))
        flush (6)
        call MPI_Finalize(e)
    end subroutine
end module

program collectives
    use cases
    call run()
end program
