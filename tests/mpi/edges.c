/* Gathers, scatters, scans and their kin: who waits for whom, and ranks that disagree. */
#include "tests/mpi/calls.h"
#include "tests/mpi/order.h"
#include "tests/mpi/topology.h"

#define WORLD MPI_COMM_WORLD

enum { GAP = -7, EAGER_INTS = 1024, LONG_INTS = 30000 };

/* On both sides of a cell, a small buffer, a letter and a box. */
static const int lengths[] = {1, 30, EAGER_INTS, 5000, LONG_INTS};

static int last(void)
{
    return world_size - 1;
}

static int class_of(int code)
{
    int class;

    MPI_Error_class(code, &class);
    return class;
}

static MPI_Comm forgiving_copy(void)
{
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

/* The last rank reads from the others, and comes only once they have made all their calls. */
static void small_calls_run_ahead(void)
{
    static const enum coll colls[] = {GATHER, GATHERV, SCATTER, SCATTERV, SCAN, EXSCAN, REDUCE};

    for (size_t i = 0; i < 2 * CORE_LENGTH(colls); i++) {
        enum coll coll = colls[i / 2];
        struct plan plan = {
            WORLD,       coll, type_of(MPI_UINT64_T), SUM, .root = is_scatter(coll) ? 0 : last(),
            .tame = true};

        MPI_Barrier(WORLD);
        for (int rank = 0; rank < last() && world_rank == last(); rank++)
            signal_between(rank, last());
        for (int call = 0; call < (is_scan(coll) ? 64 : 256); call++) {
            plan.seed = (uint64_t)call;
            plan.user = reduces(coll) && call % 2;
            plan.count = i % 2 ? EAGER_INTS / 2 - 2 * plan.user : 1;
            check_call(&plan);
        }
        for (int rank = 0; rank < last() && world_rank != last(); rank++)
            signal_between(rank, last());
    }
}

/* The same on two ranks, with blocks that MPI's own sends do not wait with, and a reader that is
 * inside MPI. */
static void run_ahead_of_a_receive(void)
{
    static const enum coll colls[] = {GATHERV, SCATTER, REDUCE, SCAN};

    for (size_t i = 0; i < CORE_LENGTH(colls); i++) {
        struct plan plan = {WORLD,
                            colls[i],
                            type_of(MPI_UINT64_T),
                            SUM,
                            30,
                            !is_scatter(colls[i]),
                            .tame = true,
                            .user = reduces(colls[i])};

        if (world_rank == 1)
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        for (plan.seed = 0; plan.seed < 256; plan.seed++)
            check_call(&plan);
        if (world_rank == 0)
            MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
        MPI_Barrier(WORLD);
    }
}

/* An Alltoallv in which rank 1 sends to rank 0, and rank 0 perhaps as much back. */
static int between_two(MPI_Comm comm, int sent, int room, int back, int *out_got)
{
    static int send[LONG_INTS];
    int send_counts[MAX_RANKS] = {0}, counts[MAX_RANKS] = {0}, zeros[MAX_RANKS] = {0};

    for (int i = 0; i < LONG_INTS; i++) {
        send[i] = 2 * i + world_rank;
        out_got[i] = GAP;
    }
    if (world_rank < 2) {
        send_counts[!world_rank] = world_rank ? sent : back;
        counts[!world_rank] = world_rank ? back : room;
    }
    return class_of(
        MPI_Alltoallv(send, send_counts, zeros, MPI_INT, out_got, counts, zeros, MPI_INT, comm));
}

static void require_start(const int *got, int count)
{
    for (int i = 0; i < LONG_INTS; i++)
        REQUIRE_EQUAL(got[i], i < count ? 2 * i + !world_rank : GAP);
}

static int got[LONG_INTS];

/* The others come only once the two are through. */
static void bystanders_are_not_awaited(void)
{
    if (world_rank >= 2)
        signal_between(0, world_rank);
    for (int call = 0; call < 100; call++) {
        int count = lengths[call % (int)CORE_LENGTH(lengths)], back = call % 2 ? count : 0;

        REQUIRE_EQUAL(between_two(WORLD, count, count, back, got), MPI_SUCCESS);
        require_start(got, world_rank == 0 ? count : world_rank == 1 ? back : 0);
    }
    if (world_rank < 2)
        signal_between(0, -1);
}

/* A block may be shorter than its room, or missing. A longer one is cut, and later calls work. */
static void other_rooms(void)
{
    MPI_Comm comm = forgiving_copy();

    for (size_t i = 0; i <= CORE_LENGTH(lengths); i++) {
        for (size_t j = 0; j < 2 * CORE_LENGTH(lengths); j++) {
            int sent = i ? lengths[i - 1] : 0, room = lengths[j / 2], back = j % 2 ? 40 : 0;

            DOING("%d sent, room for %d, %d back", sent, room, back);
            REQUIRE_EQUAL(between_two(comm, sent, room, back, got),
                          world_rank == 0 && sent > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
            require_start(got, world_rank == 0   ? (sent < room ? sent : room)
                               : world_rank == 1 ? back
                                                 : 0);
        }
    }
    check_sum(comm, 1);
    MPI_Comm_free(&comm);
}

/* The root leaves room for two elements of a type with gaps, and gets one and a half. */
static void short_block_in_a_derived_room(void)
{
    int send[3] = {1, 2, 3}, recv[MAX_RANKS][6];
    MPI_Datatype pair;

    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    /* Before the type is decoded, and after. */
    for (int call = 0; call < 300; call++) {
        memset(recv, 0, sizeof recv);
        MPI_Gather(send, 3, MPI_INT, recv, 2, pair, 0, WORLD);
        for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
            REQUIRE(memcmp(recv[rank], (int[]){1, 0, 2, 3, 0, 0}, sizeof *recv) == 0);
    }
    MPI_Type_free(&pair);
}

/* Stock MPI would hand the block to the next such call. */
static void short_block_with_no_room(void)
{
    MPI_Comm comm = forgiving_copy();

    REQUIRE_EQUAL(between_two(comm, 1, 0, 0, got), MPI_SUCCESS);
    check_plain(comm, GATHER, 1, 0);
    REQUIRE_EQUAL(between_two(comm, 2, 2, 0, got),
                  world_rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    REQUIRE_EQUAL(between_two(comm, 2, 2, 0, got), MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

static void long_block_with_no_room(void)
{
    MPI_Comm comm = forgiving_copy();

    REQUIRE_EQUAL(between_two(comm, LONG_INTS, 0, 0, got),
                  world_rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

/* The rank that takes data from the other call gets the error. */
static void other_calls(void)
{
    int values[MAX_RANKS] = {0}, results[MAX_RANKS];

    for (int mistake = 0; mistake < 3; mistake++) {
        MPI_Comm comm = forgiving_copy();
        bool is_odd = world_rank == 0;
        int code;

        /* The other call's data is there already when the last rank starts. */
        if (mistake == 2 && world_rank == last())
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (mistake == 0)
            code = MPI_Scan(values, results, 1 + is_odd, MPI_INT, MPI_SUM, comm);
        else if (mistake == 1)
            code = MPI_Gather(values, 1, MPI_INT, results, 1, MPI_INT, is_odd ? 0 : last(), comm);
        else
            code = (is_odd ? MPI_Scatter : MPI_Gather)(values, 1, MPI_INT, results, 1, MPI_INT,
                                                       is_odd ? 0 : last(), comm);
        if (mistake == 2 && is_odd)
            MPI_Send(NULL, 0, MPI_INT, last(), 0, MPI_COMM_WORLD);
        if (world_rank == last())
            REQUIRE_EQUAL(class_of(code), MPI_ERR_TRUNCATE);
        MPI_Comm_free(&comm);
    }
}

/* A master that hands in a count, but leaves itself no room. Stock MPI passes over that. */
static void root_without_room_for_itself(void)
{
    int counts[MAX_RANKS] = {0}, places[MAX_RANKS] = {0}, recv[MAX_RANKS] = {0};

    for (int rank = 1; rank < world_size; rank++) {
        counts[rank] = 1;
        places[rank] = rank - 1;
    }
    MPI_Gatherv(&world_rank, 1, MPI_INT, recv, counts, places, MPI_INT, 0, WORLD);
    for (int rank = 1; world_rank == 0 && rank < world_size; rank++)
        REQUIRE_EQUAL(recv[rank - 1], rank);

    int ones[MAX_RANKS], value = GAP;
    for (int rank = 0; rank < world_size; rank++)
        ones[rank] = 1;
    MPI_Scatter(ones, 1, MPI_INT, &value, world_rank > 0, MPI_INT, 0, WORLD);
    REQUIRE_EQUAL(value, world_rank > 0 ? 1 : GAP);
    MPI_Scatterv(recv, ones, places, MPI_INT, &value, world_rank > 0, MPI_INT, 0, WORLD);
    REQUIRE_EQUAL(value, world_rank > 0 ? world_rank : GAP);
#ifdef OPEN_MPI
    /* Or it has the others' count, but no block and no buffer. */
    MPI_Scatterv(ones, counts, places, MPI_INT, world_rank > 0 ? &value : NULL, 1, MPI_INT, 0,
                 WORLD);
    REQUIRE_EQUAL(value, world_rank > 0 ? 1 : GAP);
#endif
}

/* Blocks with a ghost cell at their end. The higher rank's value stays, though it comes first. */
static void rooms_overlap(void)
{
    int counts[MAX_RANKS], places[MAX_RANKS], recv[MAX_RANKS + 1];

    for (int rank = 0; rank < world_size; rank++) {
        counts[rank] = 2;
        places[rank] = rank;
    }
    MPI_Gatherv((int[]){world_rank, GAP}, 2, MPI_INT, recv, counts, places, MPI_INT, 0, WORLD);
    for (int rank = 0; world_rank == 0 && rank < world_size; rank++)
        REQUIRE_EQUAL(recv[rank], rank);
}

/* Only rank 0 has begun to copy another communicator. */
static void beside_an_idup(void)
{
    MPI_Comm ring, copy;
    MPI_Request request;

    MPI_Cart_create(WORLD, 1, &world_size, (int[]){1}, 0, &ring);
    for (int turn = 0; turn < 2; turn++) {
        if (turn == (world_rank > 0))
            MPI_Comm_idup(WORLD, &copy, &request);
        else
            check_plain(ring, NEIGHBOR_ALLTOALL, 1, 1);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&ring);
}

static void uneven_gather(void)
{
    MPI_Gather(got, world_rank == last() ? 1 : 1000, MPI_INT, got + 1000, 1000, MPI_INT, 0, WORLD);
    MPI_Barrier(WORLD);
}

/* The last rank's input is where rank 0's block lands. */
static void input_among_the_rooms(void)
{
    int *data = allocate((size_t)world_size * LONG_INTS * sizeof *data);

    for (int i = 0; i < LONG_INTS; i++)
        data[i] = world_rank * LONG_INTS + i;
    MPI_Gather(data, LONG_INTS, MPI_INT, data, LONG_INTS, MPI_INT, last(), WORLD);
    for (int i = 0; world_rank == last() && i < world_size * LONG_INTS; i++)
        REQUIRE_EQUAL(data[i], i);
    free(data);
}

enum { MANY_EDGES = 3000, EDGE_INTS = 12 };

/* Each block has a length of its own, and room to spare. */
static void compare_with_stock(MPI_Comm comm, int blocks, int forms)
{
    static int send[MANY_EDGES * EDGE_INTS], ours[CORE_LENGTH(send)], stock[CORE_LENGTH(send)];
    static int counts[MANY_EDGES], rooms[MANY_EDGES], places[MANY_EDGES];
    static MPI_Aint addresses[MANY_EDGES];
    static MPI_Datatype ints[MANY_EDGES];

    for (int block = 0; block < blocks; block++) {
        counts[block] = (block + world_rank) % EDGE_INTS;
        rooms[block] = EDGE_INTS;
        places[block] = block * EDGE_INTS;
        addresses[block] = places[block] * (MPI_Aint)sizeof(int);
        ints[block] = MPI_INT;
    }
    for (size_t i = 0; i < CORE_LENGTH(send); i++)
        send[i] = (int)i * MAX_RANKS + world_rank;
    for (int form = 0; form < forms; form++) {
        for (int is_ours = 0; is_ours < 2; is_ours++) {
            int *recv = memset(is_ours ? ours : stock, 0, sizeof ours);

            if (form == 0)
                (is_ours ? MPI_Neighbor_alltoall : PMPI_Neighbor_alltoall)(
                    send, EDGE_INTS, MPI_INT, recv, EDGE_INTS, MPI_INT, comm);
            else if (form == 1)
                (is_ours ? MPI_Neighbor_alltoallv : PMPI_Neighbor_alltoallv)(
                    send, counts, places, MPI_INT, recv, rooms, places, MPI_INT, comm);
            else
                (is_ours ? MPI_Neighbor_alltoallw : PMPI_Neighbor_alltoallw)(
                    send, counts, addresses, ints, recv, rooms, addresses, ints, comm);
        }
        DOING("form %d, with %d blocks", form, blocks);
        for (size_t i = 0; i < CORE_LENGTH(ours); i++)
            REQUIRE_EQUAL(ours[i], stock[i]);
    }
    MPI_Comm_free(&comm);
}

/* MPIs differ in which block lands where, and a program's results must stay as they are. */
static void parallel_edges_pair_as_in_stock(void)
{
    static int peers[MANY_EDGES], sources[MANY_EDGES];
    MPI_Comm comm;

    MPI_Cart_create(WORLD, 3, (int[]){1, world_size, 1}, (int[]){1, 1, 1}, 0, &comm);
    compare_with_stock(comm, 6, 3);
    compare_with_stock(random_graph(1), MAX_RANKS, 3);
    /* MPICH 4.0's own w form goes wrong where a rank has more targets than sources. */
    compare_with_stock(random_directed_graph(2), MAX_RANKS, 2);
    for (int i = 0; i < MANY_EDGES; i++) {
        peers[i] = (world_rank + 1) % world_size;
        sources[i] = (world_rank + last()) % world_size;
    }
    MPI_Dist_graph_create_adjacent(WORLD, MANY_EDGES, sources, sources, MANY_EDGES, peers, peers,
                                   MPI_INFO_NULL, 0, &comm);
    compare_with_stock(comm, MANY_EDGES, 3);
}

/* Both buffers are one array, or MPI_BOTTOM. */
static void halo_in_one_array(void)
{
    enum { ROWS = 9000, COLUMNS = 4 };
    static int grid[ROWS][COLUMNS];
    MPI_Datatype column;
    MPI_Comm line;

    MPI_Cart_create(WORLD, 1, &world_size, (int[]){0}, 0, &line);
    MPI_Type_vector(ROWS, 1, COLUMNS, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int from_bottom = 0; from_bottom < 2; from_bottom++) {
        MPI_Aint start = from_bottom ? (MPI_Aint)grid : 0, step = sizeof(int);
        void *buffer = from_bottom ? MPI_BOTTOM : grid;
        const MPI_Datatype columns[] = {column, column};

        for (int i = 0; i < ROWS * COLUMNS; i++)
            grid[i / COLUMNS][i % COLUMNS] = i * MAX_RANKS + world_rank;
        MPI_Neighbor_alltoallw(buffer, (int[]){1, 1}, (MPI_Aint[]){start + step, start + 2 * step},
                               columns, buffer, (int[]){1, 1},
                               (MPI_Aint[]){start, start + 3 * step}, columns, line);
        for (int row = 0; row < ROWS; row++) {
            int own = row * COLUMNS * MAX_RANKS + world_rank;

            REQUIRE_EQUAL(grid[row][0], world_rank > 0 ? own + 2 * MAX_RANKS - 1 : own);
            REQUIRE_EQUAL(grid[row][3],
                          world_rank < last() ? own + MAX_RANKS + 1 : own + 3 * MAX_RANKS);
        }
    }
    MPI_Type_free(&column);
    MPI_Comm_free(&line);
}

/* MPI refuses these, and the calls after them work. */
static void bad_arguments(void)
{
    MPI_Comm comm = forgiving_copy();
    int send[MAX_RANKS] = {0}, recv[MAX_RANKS], below_zero[MAX_RANKS];

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    memset(below_zero, 0xff, sizeof below_zero);
    REQUIRE(MPI_Neighbor_allgather(send, 1, MPI_INT, recv, 1, MPI_INT, comm) != MPI_SUCCESS);
    REQUIRE_EQUAL(class_of(MPI_Gather(send, 1, MPI_INT, recv, 1, MPI_INT, world_size, comm)),
                  MPI_ERR_ROOT);
    REQUIRE_EQUAL(class_of(MPI_Alltoallv(send, below_zero, send, MPI_INT, recv, below_zero, send,
                                         MPI_INT, comm)),
                  MPI_ERR_COUNT);
    REQUIRE_EQUAL(
        class_of(MPI_Scatter(send, 1, MPI_DATATYPE_NULL, recv, 1, MPI_DATATYPE_NULL, 0, comm)),
        MPI_ERR_TYPE);
    check_plain(comm, ALLTOALLV, 3, 1);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(small_calls_run_ahead),
        CASE(run_ahead_of_a_receive),
        CASE(bystanders_are_not_awaited),
        CASE(other_rooms),
        CASE(short_block_in_a_derived_room),
        CASE(short_block_with_no_room),
        CASE(long_block_with_no_room),
        CASE(other_calls),
        CASE(root_without_room_for_itself),
        CASE(input_among_the_rooms),
        CASE(rooms_overlap),
        CASE(beside_an_idup),
        CASE(uneven_gather),
        CASE(parallel_edges_pair_as_in_stock),
        CASE(halo_in_one_array),
        CASE(bad_arguments),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
