/* Ranks that disagree on a call: right data where only the room differs, and an error otherwise. */
#include "tests/mpi/calls.h"

enum { GAP = -7, MOST_INTS = 80000 };

/* On both sides of a cell, a frame, a slot and each shape of schedule. */
static const int scales[] = {1, 20, 900, 5000, MOST_INTS};

static int value_of(int from, int to, int index, int salt)
{
    return ((index * 16 + from) * 16 + to) * 16 + salt % 16;
}

static int *new_gaps(int count)
{
    int *data = allocate((size_t)count * sizeof(int));

    for (int i = 0; i < count; i++)
        data[i] = GAP;
    return data;
}

/* One call of Bcast, Allgather(v) or Alltoall. Every rank knows all of it. */
struct move {
    enum coll coll;
    int root, salt;
    int sent[MAX_RANKS];            /* ints in each block that a rank sends */
    int room[MAX_RANKS][MAX_RANKS]; /* at the first rank, for the second's block */
    bool is_strided[MAX_RANKS];     /* a rank receives into every other int, a block an element */
};

static struct move draw_move(uint64_t *state, enum coll coll, bool may_be_short)
{
    int scale = scales[draw(state, CORE_LENGTH(scales))], least = 1 + draw(state, scale);
    struct move move = {coll, draw(state, world_size), draw(state, 16)};
    bool sends_alike = one_in(state, 2);

    for (int rank = 0; rank < world_size; rank++) {
        move.sent[rank] = least;
        if (!sends_alike && coll != BCAST && one_in(state, 2))
            move.sent[rank] = draw(state, least) + (coll != ALLGATHERV);
        move.is_strided[rank] = coll != ALLGATHERV && one_in(state, 3);
    }
    for (int rank = 0; rank < world_size; rank++) {
        int extra = one_in(state, 2) ? 0 : draw(state, scales[draw(state, CORE_LENGTH(scales))]);

        /* Open MPI refuses an Alltoall alone if the rank's own block does not fit. */
        if (may_be_short && one_in(state, 3))
            extra = coll == ALLTOALL ? move.sent[rank] - least : -draw(state, least);
        for (int from = 0; from < world_size; from++)
            move.room[rank][from] =
                coll == ALLGATHERV && extra == 0 ? move.sent[from] + (from == 0) : least + extra;
    }
    return move;
}

static int make_move(const struct move *move, const int *send, int *recv, const int *at)
{
    const int *room = move->room[world_rank], sent = move->sent[world_rank];
    MPI_Datatype type = MPI_INT, vector;
    int count = room[0], code;

    if (move->is_strided[world_rank]) {
        MPI_Type_vector(count, 1, 2, MPI_INT, &vector);
        MPI_Type_create_resized(vector, 0, 2 * count * (MPI_Aint)sizeof(int), &type);
        MPI_Type_commit(&type);
        MPI_Type_free(&vector);
        count = 1;
    }
    if (move->coll == BCAST && world_rank == move->root)
        code = MPI_Bcast((int *)send, sent, MPI_INT, move->root, MPI_COMM_WORLD);
    else if (move->coll == BCAST)
        code = MPI_Bcast(recv, count, type, move->root, MPI_COMM_WORLD);
    else if (move->coll == ALLGATHERV)
        code = MPI_Allgatherv(send, sent, MPI_INT, recv, room, at, MPI_INT, MPI_COMM_WORLD);
    else
        code = (move->coll == ALLTOALL ? MPI_Alltoall : MPI_Allgather)(send, sent, MPI_INT, recv,
                                                                       count, type, MPI_COMM_WORLD);
    if (type != MPI_INT)
        MPI_Type_free(&type);
    return code;
}

/* A block fills the start of its room. One that does not fit is cut, and is an error. */
static void check_move(const struct move *move)
{
    const int *room = move->room[world_rank], sent = move->sent[world_rank];
    int blocks = move->coll == BCAST ? world_rank != move->root : world_size;
    int stride = 1 + move->is_strided[world_rank], at[MAX_RANKS + 1] = {0};
    bool is_cut = false;

    for (int from = 0; from < world_size; from++)
        at[from + 1] = at[from] + room[from];

    int *send = new_gaps(sent * world_size), *recv = new_gaps(stride * at[world_size] + 1);
    for (int i = 0; i < sent * world_size; i++)
        send[i] = value_of(world_rank, i / sent, i % sent, move->salt);

    int code = make_move(move, send, recv, at);
    for (int block = 0; block < blocks; block++) {
        int from = move->coll == BCAST ? move->root : block;
        int to = move->coll == ALLTOALL ? world_rank : 0;

        is_cut |= move->sent[from] > room[block];
        for (int i = 0; i < room[block]; i++) {
            const int *got = &recv[stride * (at[block] + i)];

            REQUIRE_EQUAL(*got, i < move->sent[from] ? value_of(from, to, i, move->salt) : GAP);
            REQUIRE(stride == 1 || got[1] == GAP);
        }
    }
    REQUIRE_EQUAL(recv[stride * at[blocks]], GAP);
    REQUIRE_EQUAL(code, is_cut ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    free(send);
    free(recv);
}

static void random_moves(enum coll last, bool may_be_short)
{
    const char *seed = getenv("PGTEST_SEED");
    uint64_t state = seed ? strtoull(seed, NULL, 10) : 1;

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    check_sum(MPI_COMM_WORLD, 0);
    for (int turn = 0; turn < 60; turn++) {
        struct move move = draw_move(&state, BCAST + turn % (last - BCAST + 1), may_be_short);

        DOING("turn %d, %s", turn, coll_names[move.coll]);
        check_move(&move);
        if (one_in(&state, 3))
            check_plain(MPI_COMM_WORLD, draw(&state, last + 1), 1 + draw(&state, 300), state);
    }
}

static void other_rooms(void)
{
    random_moves(ALLTOALL, false);
    random_moves(ALLTOALL, true);
}

/* Each has a block of the same size on all ranks. */
static void larger_rooms_for_a_table(void)
{
    for (enum coll coll = BCAST; coll <= ALLTOALL; coll++) {
        struct move move = {coll};

        for (int rank = 0; rank < world_size; rank++) {
            move.sent[rank] = 3;
            for (int from = 0; from < world_size; from++)
                move.room[rank][from] = rank == 1 ? 5000 : 3;
        }
        check_move(&move);
        check_plain(MPI_COMM_WORLD, coll, 5000, 1);
    }
}

/* What the last rank does, while the others do the usual. */
static double in[2 * MOST_INTS], out[2 * MOST_INTS];

static int sum(MPI_Comm comm, int count)
{
    return MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm);
}

static int bcast(MPI_Comm comm, int count, int root)
{
    return MPI_Bcast(out, count, MPI_DOUBLE, root, comm);
}

static int reduce(MPI_Comm comm, int root)
{
    return MPI_Reduce(in, out, 1, MPI_DOUBLE, MPI_SUM, root, comm);
}

static int count(MPI_Comm comm, bool odd)
{
    return sum(comm, odd ? 2 : 20);
}

static int large_count(MPI_Comm comm, bool odd)
{
    return sum(comm, odd ? 1 : MOST_INTS);
}

static int type(MPI_Comm comm, bool odd)
{
    return MPI_Allreduce(in, out, 1, odd ? MPI_INT64_T : MPI_DOUBLE, MPI_SUM, comm);
}

static int op(MPI_Comm comm, bool odd)
{
    return MPI_Allreduce(in, out, 1, MPI_DOUBLE, odd ? MPI_MAX : MPI_SUM, comm);
}

static int barrier(MPI_Comm comm, bool odd)
{
    return odd ? MPI_Barrier(comm) : sum(comm, 1);
}

static int blocks(MPI_Comm comm, bool odd)
{
    int counts[MAX_RANKS];

    for (int rank = 0; rank < world_size; rank++)
        counts[rank] = 1 + (rank == (odd ? 0 : 1));
    return MPI_Reduce_scatter(in, out, counts, MPI_DOUBLE, MPI_SUM, comm);
}

/* In the rest, a call may succeed, since its rank takes no data in it. */
static int order(MPI_Comm comm, bool odd)
{
    int code = odd ? reduce(comm, 0) : bcast(comm, 1, 0);

    return code | (odd ? bcast(comm, 1, 0) : reduce(comm, 0));
}

static int zero(MPI_Comm comm, bool odd)
{
    int code = bcast(comm, !odd, 0), next = bcast(comm, 1, 0);

    REQUIRE(!odd || next != MPI_SUCCESS);
    return code | next;
}

static int two_roots(MPI_Comm comm, bool odd)
{
    return bcast(comm, 1, odd ? world_size - 1 : 0);
}

static int no_root(MPI_Comm comm, bool odd)
{
    return bcast(comm, 1, odd ? 0 : world_size - 1);
}

/* No rank gets past the next call that it shares with the others, nor waits in it for ever. */
static void mistakes(void)
{
    static const struct {
        int (*make)(MPI_Comm comm, bool odd);
        bool fails_at_once;
    } all[] = {{count, true},   {large_count, true}, {type, true}, {op, true},
               {barrier, true}, {blocks, true},      {order},      {zero},
               {two_roots},     {no_root, true}};

    for (size_t i = 0; i < CORE_LENGTH(all); i++) {
        MPI_Comm comm;

        DOING("mistake %zu", i);
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        check_sum(comm, 1);
        PMPI_Barrier(MPI_COMM_WORLD);

        int code = all[i].make(comm, world_rank == world_size - 1);
        REQUIRE(code != MPI_SUCCESS || !all[i].fails_at_once);
        REQUIRE(sum(comm, 1) != MPI_SUCCESS);
        PMPI_Barrier(MPI_COMM_WORLD);
        MPI_Comm_free(&comm);
    }
    check_every_collective(MPI_COMM_WORLD, 3, 1);
}

static void no_root_in_the_world(void)
{
    no_root(MPI_COMM_WORLD, world_rank == world_size - 1);
}

/* The next communicator of the same ranks must not find what was left. */
static void unmatched_last_call(void)
{
    for (int turn = 0; turn < 3; turn++) {
        MPI_Comm comm;

        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        check_every_collective(comm, 3, turn);
        if (world_rank == 0)
            bcast(comm, turn, 0);
        MPI_Comm_free(&comm);
    }
}

static void add(void *left, void *right, int *length, MPI_Datatype *datatype)
{
    (void)datatype;
    for (int i = 0; i < *length; i++)
        ((double *)right)[i] += ((double *)left)[i];
}

/* The last rank's call stays with stock MPI. The default handler ends the job. */
static void own_op_on_one_rank(void)
{
    MPI_Op own;

    MPI_Op_create(add, 1, &own);
    check_sum(MPI_COMM_WORLD, 1);
    MPI_Allreduce(in, out, 1, MPI_DOUBLE, world_rank == world_size - 1 ? own : MPI_SUM,
                  MPI_COMM_WORLD);
}

/* Only the root can find out, and it comes when the others have freed the communicator. */
static void own_op_on_the_root(void)
{
    MPI_Comm comm;
    MPI_Op own;

    MPI_Op_create(add, 1, &own);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    check_sum(comm, 1);
    if (world_rank == 0)
        PMPI_Barrier(MPI_COMM_WORLD);
    MPI_Reduce(in, out, 1, MPI_DOUBLE, world_rank == 0 ? own : MPI_SUM, 0, comm);
    MPI_Comm_free(&comm);
    PMPI_Barrier(MPI_COMM_WORLD);
}

/* Open MPI lets that pass. */
static void uncommitted_on_one_rank(void)
{
    for (int is_uneven = 0; is_uneven < 2; is_uneven++) {
        int mine[] = {world_rank, 7}, all[4] = {0};
        MPI_Datatype pair;

        MPI_Type_contiguous(2, MPI_INT, &pair);
        if (world_rank == 1)
            MPI_Type_commit(&pair);
        if (is_uneven)
            MPI_Allgatherv(mine, 2, MPI_INT, all, (int[]){1, 1}, (int[]){0, 1}, pair,
                           MPI_COMM_WORLD);
        else
            MPI_Allgather(mine, 2, MPI_INT, all, 1, pair, MPI_COMM_WORLD);
        REQUIRE(all[0] == 0 && all[1] == 7 && all[2] == 1 && all[3] == 7);
        MPI_Type_free(&pair);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(other_rooms),
        CASE(larger_rooms_for_a_table),
        CASE(mistakes),
        CASE(unmatched_last_call),
        CASE(own_op_on_one_rank),
        CASE(own_op_on_the_root),
        CASE(uncommitted_on_one_rank),
        CASE(no_root_in_the_world),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
