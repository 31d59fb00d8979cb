/* usage: large CASE... Calls MPI 4's `_c` forms. */
#include "tests/mpi4/forms.h"
#include "tests/mpi4/sides.h"

#include <limits.h>
#include <sys/mman.h>

#define HUGE_COUNT ((MPI_Count)INT_MAX + 4100)
#define FAR_PITCH (((MPI_Aint)1 << 32) + 4096)
#define STRIDE 4099

static void small(void)
{
    the_nine(MPI_COMM_WORLD);
}

/* Pages cost nothing until they are written. */
static unsigned char *reserve_sparse(MPI_Count bytes)
{
    void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    return memory;
}

/* For memory that will be written all over. */
static unsigned char *reserve(MPI_Count bytes)
{
    unsigned char *memory = reserve_sparse(bytes);

    madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
    return memory;
}

/* Three bytes from each of two ranks. On rank 1 alone, the second lie past where an int reaches. */
static void far(void)
{
    const MPI_Count counts[] = {3, 3};
    const MPI_Aint displacements[] = {4, world_rank == 1 ? HUGE_COUNT : 0};
    unsigned char mine[3], *all = reserve(HUGE_COUNT + 3);

    REQUIRE_EQUAL(world_size, 2);
    memset(mine, world_rank + 1, 3);
    SUCCEEDS(
        MPI_Allgatherv_c(mine, 3, MPI_BYTE, all, counts, displacements, MPI_BYTE, MPI_COMM_WORLD));
    REQUIRE(memcmp(all + 3, "\0\1\1\1", 5) == 0 &&
            memcmp(all + displacements[1], "\2\2\2", 3) == 0);
    memset(all + displacements[world_rank], world_rank + 3, 3);
    SUCCEEDS(MPI_Allgatherv_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, displacements,
                              MPI_BYTE, MPI_COMM_WORLD));
    REQUIRE(memcmp(all + 3, "\0\3\3\3", 5) == 0 &&
            memcmp(all + displacements[1], "\4\4\4", 3) == 0);
}

/* A side's memory has an int to spare at each end. */
static size_t span_bytes(const struct side *side)
{
    return (size_t)(side->high - side->low) + 2 * sizeof(int);
}

static void give_memory(struct side *side)
{
    if (side->blocks > 0)
        side->buffer = (char *)((MPI_Aint)reserve_sparse((MPI_Count)span_bytes(side)) - side->low +
                                (MPI_Aint)sizeof(int));
}

static int *block_of(const struct side *side, int block)
{
    return (int *)((MPI_Aint)side->buffer + side->addresses[block]);
}

static void take_memory(const struct side *side)
{
    if (side->blocks > 0)
        munmap((void *)((MPI_Aint)side->buffer + side->low - (MPI_Aint)sizeof(int)),
               span_bytes(side));
}

static void require_block(const struct exchange *exchange, const struct side *recv, int block)
{
    int from = recv->peers[block], to = rank_in(exchange->comm), stride = recv->strides[block];
    int end = count_between(exchange, from, to) * stride, *got = block_of(recv, block);

    for (int i = 0; i < end; i++)
        REQUIRE_EQUAL(got[i], i % stride ? 0 : value_between(exchange, from, to, i / stride));
    REQUIRE(!core_coll_is_displaced(exchange->coll) || (got[-1] == 0 && got[end] == 0));
}

/* If `room_count` is not 0, uneven rooms claim to be that long. Returns the call's code. */
static int try_exchange(const struct exchange *exchange, MPI_Count room_count)
{
    int rank = rank_in(exchange->comm);
    struct side send, recv;

    DOING("collective %d, root %d, pitch %ld, room %lld, in place %d, gaps %d", exchange->coll,
          exchange->root, (long)exchange->pitch, (long long)room_count, exchange->in_place,
          exchange->has_gaps);
    find_sides(exchange, &send, &recv);
    for (int block = 0; room_count > 0 && block < recv.blocks; block++)
        if (recv.counts[block] > 0 && recv.peers[block] != rank) {
            recv.counts[block] = room_count;
            recv.high += room_count * 2 * (MPI_Aint)sizeof(int);
        }
    give_memory(&send);
    give_memory(&recv);
    for (int block = 0; block < send.blocks; block++)
        write_between(exchange, &send, block, rank, send.peers[block], block_of(&send, block));
    for (int block = 0; block < recv.blocks; block++)
        if (starts_in_room(exchange, &send, block))
            write_between(exchange, &recv, block, rank, block, block_of(&recv, block));

    int code = call_exchange(exchange, &send, &recv);
    for (int block = 0; block < recv.blocks && code == MPI_SUCCESS; block++)
        require_block(exchange, &recv, block);
    take_memory(&send);
    take_memory(&recv);
    return code;
}

/* On a staircase. Uneven blocks lie `pitch` elements apart. */
static void each_exchange(MPI_Aint pitch)
{
    struct exchange exchange = {
        .comm = staircase_over(MPI_COMM_WORLD), .count = 16, .pitch = pitch};

    for (int round = 0; round < 4; round++) {
        exchange.in_place = round & 1;
        exchange.has_gaps = round & 2;
        exchange.root = round % world_size;
        exchange.salt++;
        for (exchange.coll = 0; exchange.coll < CORE_COLL_COUNT; exchange.coll++)
            if (core_coll_has_edges(exchange.coll))
                SUCCEEDS(try_exchange(&exchange, 0));
    }
    MPI_Comm_free(&exchange.comm);
}

static void exchanges(void)
{
    each_exchange(LENGTH);
}

static void far_exchanges(void)
{
    each_exchange(FAR_PITCH);
}

/* A count past INT_MAX that costs nothing, since little is sent. Cut to an int, it would be 8. */
static void huge_rooms(void)
{
    struct exchange exchange = {.comm = staircase_over(MPI_COMM_WORLD),
                                .root = 1,
                                .count = 16,
                                .has_gaps = true,
                                .pitch = FAR_PITCH};

    for (exchange.coll = 0; exchange.coll < CORE_COLL_COUNT; exchange.coll++)
        if (core_coll_has_edges(exchange.coll) && core_coll_is_uneven(exchange.coll))
            SUCCEEDS(try_exchange(&exchange, ((MPI_Count)1 << 32) + 8));
    MPI_Comm_free(&exchange.comm);
}

/* An older MPI's Gatherv and Scatterv cannot reach far there. The root refuses by itself. */
static void exchange_between_groups(const struct exchange *exchange)
{
    if (PMPI_Alltoallv_c || exchange->pitch != FAR_PITCH ||
        (exchange->coll != CORE_GATHERV && exchange->coll != CORE_SCATTERV))
        SUCCEEDS(try_exchange(exchange, 0));
    else if (exchange->root == MPI_ROOT)
        REQUIRE_EQUAL(try_exchange(exchange, 0), MPI_ERR_COUNT);
}

/* Rank 0 on one side, and all the others opposite. The root is on each side in turn. */
static void intercommunicator(void)
{
    struct exchange exchange = {.count = 16};
    bool is_first = world_rank == 0;
    MPI_Comm half;

    PMPI_Comm_split(MPI_COMM_WORLD, is_first, 0, &half);
    PMPI_Intercomm_create(half, 0, MPI_COMM_WORLD, is_first, 0, &exchange.comm);
    MPI_Comm_set_errhandler(exchange.comm, MPI_ERRORS_RETURN);
    for (int round = 0; round < 4; round++) {
        exchange.root = is_first == round % 2 ? 0 : rank_in(half) == 0 ? MPI_ROOT : MPI_PROC_NULL;
        exchange.has_gaps = round % 2;
        exchange.pitch = round & 2 ? FAR_PITCH : LENGTH;
        for (exchange.coll = 0; exchange.coll < CORE_COLL_COUNT; exchange.coll++)
            if (core_coll_has_edges(exchange.coll) && !core_coll_has_neighbours(exchange.coll))
                exchange_between_groups(&exchange);
    }
    MPI_Comm_free(&exchange.comm);
    MPI_Comm_free(&half);
}

/* On every rank, no unit divides the counts and makes the displacements fit an int. */
static int try_odd_counts(void)
{
    struct exchange exchange = {CORE_ALLTOALLV, MPI_COMM_WORLD, .count = 3, .pitch = FAR_PITCH};
    int class;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(try_exchange(&exchange, 0), &class);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    return class;
}

static void odd_counts(void)
{
    SUCCEEDS(try_odd_counts());
}

static void odd_counts_on_stock(void)
{
    REQUIRE_EQUAL(try_odd_counts(), PMPI_Alltoallv_c ? MPI_SUCCESS : MPI_ERR_COUNT);
}

static void scans(void)
{
    int mine[LENGTH], got[LENGTH], below = world_rank * (world_rank + 1) / 2;

    for (int i = 0; i < LENGTH; i++)
        mine[i] = (i + 1) * (world_rank + 1);
    for (int round = 0; round < 4; round++) {
        bool is_exclusive = round & 2;

        memcpy(got, mine, sizeof got);
        SUCCEEDS((is_exclusive ? MPI_Exscan_c : MPI_Scan_c)(
            round & 1 ? MPI_IN_PLACE : mine, got, LENGTH, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        if (!is_exclusive || world_rank > 0)
            require_multiples(got, LENGTH, 1, is_exclusive ? below : below + world_rank + 1);
    }
}

/* Writes the digits of one number before those of the other. */
static void join(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    REQUIRE(*type == MPI_INT && *count > 0 && *count <= LENGTH);
    for (int i = 0; i < *count; i++) {
        int left = ((int *)in)[i], *right = (int *)inout + i;

        for (int rest = *right; rest > 0; rest /= 10)
            left *= 10;
        *right += left;
    }
}

static void require_joined(const int *got, int ranks)
{
    for (int i = 0; i < LENGTH; i++) {
        int want = 0;

        for (int rank = 0; rank < ranks; rank++)
            want = 10 * want + 1 + (rank + i) % 9;
        REQUIRE_EQUAL(got[i], want);
    }
}

/* Does nothing on an MPI that has no such ops. */
static void large_op(void)
{
    int mine[LENGTH], got[LENGTH];
    MPI_Op op;

    if (!MPI_Op_create_c)
        return;
    for (int i = 0; i < LENGTH; i++)
        mine[i] = 1 + (world_rank + i) % 9;
    MPI_Op_create_c(join, 0, &op);
    SUCCEEDS(MPI_Allreduce_c(mine, got, LENGTH, MPI_INT, op, MPI_COMM_WORLD));
    require_joined(got, world_size);
    SUCCEEDS(MPI_Scan(mine, got, LENGTH, MPI_INT, op, MPI_COMM_WORLD));
    require_joined(got, world_rank + 1);
    MPI_Op_free(&op);
}

static void mark(unsigned char *block, int factor)
{
    for (MPI_Count i = HUGE_COUNT - 1; i >= 0; i -= STRIDE)
        block[i] = (unsigned char)((i % 13 + 1) * factor);
}

static void require_marks(const unsigned char *block, int factor)
{
    for (MPI_Count i = HUGE_COUNT - 1; i >= 0; i -= STRIDE)
        REQUIRE_EQUAL(block[i], (i % 13 + 1) * factor);
}

/* Needs about 12 GiB for two ranks. */
static void huge(void)
{
    unsigned char *all = reserve(2 * HUGE_COUNT);

    REQUIRE_EQUAL(world_size, 2);
    mark(all, world_rank + 1);
    SUCCEEDS(MPI_Bcast_c(all, HUGE_COUNT, MPI_BYTE, 1, MPI_COMM_WORLD));
    require_marks(all, 2);
    mark(all, world_rank + 1);
    SUCCEEDS(MPI_Allreduce_c(MPI_IN_PLACE, all, HUGE_COUNT, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    require_marks(all, 3);
    mark(all + world_rank * HUGE_COUNT, world_rank + 4);
    SUCCEEDS(MPI_Allgather_c(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, HUGE_COUNT, MPI_BYTE,
                             MPI_COMM_WORLD));
    require_marks(all, 4);
    require_marks(all + HUGE_COUNT, 5);
    munmap(all, 2 * HUGE_COUNT);
}

static void huge_blocks(void)
{
    const MPI_Count counts[] = {1, HUGE_COUNT};
    const MPI_Aint displacements[] = {HUGE_COUNT, 0};
    unsigned char *all = reserve(HUGE_COUNT + 1), *mine = reserve(HUGE_COUNT);

    REQUIRE_EQUAL(world_size, 2);
    mark(mine, 2);
    mine[0] = world_rank == 0 ? 99 : mine[0];
    SUCCEEDS(MPI_Allgatherv_c(mine, counts[world_rank], MPI_BYTE, all, counts, displacements,
                              MPI_BYTE, MPI_COMM_WORLD));
    require_marks(all, 2);
    REQUIRE_EQUAL(all[HUGE_COUNT], 99);
    munmap(mine, HUGE_COUNT);

    all[0] = 5;
    mark(all + 1, world_rank + 1);
    SUCCEEDS(MPI_Reduce_scatter_c(MPI_IN_PLACE, all, counts, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    if (world_rank == 0)
        REQUIRE_EQUAL(all[0], 10);
    else
        require_marks(all, 3);
    munmap(all, HUGE_COUNT + 1);

    all = reserve(2 * HUGE_COUNT);
    mine = reserve(HUGE_COUNT);
    mark(all, world_rank + 1);
    mark(all + HUGE_COUNT, world_rank + 2);
    SUCCEEDS(
        MPI_Reduce_scatter_block_c(all, mine, HUGE_COUNT, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    require_marks(mine, 3 + 2 * world_rank);
}

/* Rank 0 has all the data at first, and rank 1 at last. */
static void huge_edges(void)
{
    const MPI_Count counts[] = {0, HUGE_COUNT, 0}, none[] = {0, 0};
    const MPI_Aint places[] = {0, 0};
    const MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE};
    const MPI_Count *out = world_rank == 0 ? counts : none, *in = world_rank ? counts + 1 : none;
    unsigned char *mine = reserve(HUGE_COUNT), *all = reserve(2 * HUGE_COUNT);

    REQUIRE_EQUAL(world_size, 2);
    mark(mine, world_rank + 1);
    SUCCEEDS(
        MPI_Alltoallv_c(mine, out, places, MPI_BYTE, all, in, places, MPI_BYTE, MPI_COMM_WORLD));
    require_marks(all, world_rank);
    mark(mine, world_rank + 2);
    SUCCEEDS(MPI_Alltoallw_c(mine, out, places, types, all, in, places, types, MPI_COMM_WORLD));
    require_marks(all, 2 * world_rank);
    SUCCEEDS(MPI_Scan_c(MPI_IN_PLACE, mine, HUGE_COUNT, MPI_UINT8_T, MPI_SUM, MPI_COMM_WORLD));
    require_marks(mine, 2 + 3 * world_rank);
    mark(mine, world_rank + 6);
    SUCCEEDS(
        MPI_Gather_c(mine, HUGE_COUNT, MPI_BYTE, all, HUGE_COUNT, MPI_BYTE, 1, MPI_COMM_WORLD));
    require_marks(all, 6 * world_rank);
    require_marks(all + HUGE_COUNT, 7 * world_rank);
    munmap(mine, HUGE_COUNT);
    munmap(all, 2 * HUGE_COUNT);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(small),
                                             CASE(far),
                                             CASE(huge),
                                             CASE(huge_blocks),
                                             CASE(huge_edges),
                                             CASE(exchanges),
                                             CASE(far_exchanges),
                                             CASE(huge_rooms),
                                             CASE(intercommunicator),
                                             CASE(odd_counts),
                                             CASE(odd_counts_on_stock),
                                             CASE(scans),
                                             CASE(large_op),
                                             {0}};

    REQUIRE(argc > 0 && MPI_Allreduce_c);
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
