/* Ranks whose arguments or circumstances differ must still take the same route. */
#include "tests/mpi/calls.h"

#define GAP (-7)

static const int counts[] = {1, 100, 70001};

static int value_of(int from, int to, int index)
{
    return (index * 16 + from) * 16 + to;
}

static int *new_gaps(int count)
{
    int *data = allocate((size_t)count * sizeof(int));

    for (int i = 0; i < count; i++)
        data[i] = GAP;
    return data;
}

/* Blocks of ints, as one rank sees them: plain, or every other int, or that from MPI_BOTTOM. */
struct view {
    int *data;
    void *address;
    int stride, count;
    MPI_Datatype type;
};

static struct view view_new(int kind, int count, int blocks)
{
    int stride = kind == 0 ? 1 : 2, *data = new_gaps(stride * count * blocks);
    struct view view = {data, kind == 2 ? MPI_BOTTOM : data, stride, count, MPI_INT};
    MPI_Datatype vector, placed;
    MPI_Aint start = 0;

    if (kind == 0)
        return view;
    if (kind == 2)
        MPI_Get_address(data, &start);
    MPI_Type_vector(count, 1, 2, MPI_INT, &vector);
    MPI_Type_create_hindexed_block(1, 1, &start, vector, &placed);
    MPI_Type_create_resized(placed, start, 2 * count * (MPI_Aint)sizeof(int), &view.type);
    MPI_Type_commit(&view.type);
    MPI_Type_free(&vector);
    MPI_Type_free(&placed);
    view.count = 1;
    return view;
}

static void view_free(struct view *view)
{
    if (view->type != MPI_INT)
        MPI_Type_free(&view->type);
    free(view->data);
}

static void move_with_views(enum coll coll, int count, int turn)
{
    MPI_Comm world = MPI_COMM_WORLD;
    int blocks = coll == BCAST ? 1 : world_size, recv_counts[MAX_RANKS], at[MAX_RANKS];
    struct view out = view_new((world_rank + turn) % 3, count, world_size);
    struct view in = view_new((world_rank + turn + 1) % 3, count, blocks);

    DOING("%s of %d ints, turn %d", coll_names[coll], count, turn);
    for (int rank = 0; rank < world_size; rank++) {
        recv_counts[rank] = in.count;
        at[rank] = rank * in.count;
        for (int i = 0; i < count; i++)
            out.data[(rank * count + i) * out.stride] = value_of(world_rank, rank, i);
    }
    if (coll == BCAST && world_rank == 0)
        MPI_Bcast(out.address, out.count, out.type, 0, world);
    else if (coll == BCAST)
        MPI_Bcast(in.address, in.count, in.type, 0, world);
    else if (coll == ALLGATHERV)
        MPI_Allgatherv(out.address, out.count, out.type, in.address, recv_counts, at, in.type,
                       world);
    else
        (coll == ALLTOALL ? MPI_Alltoall : MPI_Allgather)(out.address, out.count, out.type,
                                                          in.address, in.count, in.type, world);
    for (int i = 0; i < blocks * count && (coll != BCAST || world_rank != 0); i++) {
        REQUIRE_EQUAL(in.data[i * in.stride],
                      value_of(i / count, coll == ALLTOALL ? world_rank : 0, i % count));
        if (in.stride == 2)
            REQUIRE_EQUAL(in.data[2 * i + 1], GAP);
    }
    view_free(&out);
    view_free(&in);
}

static void mixed_layouts(void)
{
    for (enum coll coll = BCAST; coll <= ALLTOALL; coll++)
        for (size_t i = 0; i < CORE_LENGTH(counts); i++)
            for (int turn = 0; turn < 3; turn++)
                move_with_views(coll, counts[i], turn);
}

/* The root describes the fields of a struct, and the others the same bytes back to back. */
static void struct_against_packed(void)
{
    struct item {
        char letter;
        double number;
    } items[50];
    char packed[CORE_LENGTH(items)][9];
    MPI_Datatype type;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, offsetof(struct item, number)},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    for (size_t i = 0; i < CORE_LENGTH(items); i++)
        items[i] = (struct item){(char)i, (double)i / 3};
    if (world_rank == 0)
        MPI_Bcast(items, CORE_LENGTH(items), type, 0, MPI_COMM_WORLD);
    else
        MPI_Bcast(packed, sizeof(packed), MPI_PACKED, 0, MPI_COMM_WORLD);
    for (int i = 0, at = 0; world_rank != 0 && i < (int)CORE_LENGTH(items); i++) {
        struct item item;

        MPI_Unpack(packed, sizeof(packed), &at, &item, 1, type, MPI_COMM_WORLD);
        REQUIRE(item.letter == items[i].letter && item.number == items[i].number);
    }
    MPI_Type_free(&type);
}

/* A rank with nothing to send or receive may describe that in any way. */
static void empty_on_some_ranks(void)
{
    int sizes[MAX_RANKS] = {2}, at[MAX_RANKS] = {0}, mine[2] = {5, 6}, all[2] = {0}, sum[2] = {0};
    MPI_Datatype nothing;

    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    if (world_rank == 0)
        MPI_Allgatherv(mine, 2, MPI_INT, all, sizes, at, MPI_INT, MPI_COMM_WORLD);
    else if (world_rank == 1)
        MPI_Allgatherv(NULL, 0, MPI_DOUBLE, all, sizes, at, MPI_INT, MPI_COMM_WORLD);
    else
        MPI_Allgatherv(mine, 3, nothing, all, sizes, at, MPI_INT, MPI_COMM_WORLD);
    REQUIRE(all[0] == 5 && all[1] == 6);
    MPI_Reduce_scatter(mine, world_rank == 0 ? sum : NULL, sizes, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE_EQUAL(sum[1], world_rank == 0 ? 6 * world_size : 0);
    MPI_Type_free(&nothing);
}

/* MPI_DOUBLE_INT's size is not its extent, which shows even when there is one of them in all. */
static void one_displaced_pair(void)
{
    struct {
        double value;
        int index;
    } mine = {1.5, 7}, all[3] = {{0}};
    int sizes[MAX_RANKS] = {1}, at[MAX_RANKS] = {2};

    MPI_Allgatherv(&mine, sizes[world_rank], MPI_DOUBLE_INT, all, sizes, at, MPI_DOUBLE_INT,
                   MPI_COMM_WORLD);
    REQUIRE(all[2].value == 1.5 && all[2].index == 7 && all[1].index == 0);
}

/* Against the standard, but it works on Open MPI: the rest of the buffer keeps its values. */
static void bcast_from_a_shorter_root(void)
{
    for (size_t i = 0; i < CORE_LENGTH(counts); i++) {
        for (int kind = 0; kind < 3; kind++) {
            int count = counts[i], room = 2 * count + 1;
            struct view view = view_new(world_rank ? kind : 0, world_rank ? room : count, 1);

            for (int j = 0; world_rank == 0 && j < count; j++)
                view.data[j] = j;
            MPI_Bcast(view.address, view.count, view.type, 0, MPI_COMM_WORLD);
            for (int j = 0; world_rank != 0 && j < room; j++)
                REQUIRE_EQUAL(view.data[j * view.stride], j < count ? j : GAP);
            view_free(&view);
        }
    }
}

static void reduce_with_one_in_place(enum coll coll, int count, int chosen)
{
    struct plan plan = {MPI_COMM_WORLD, coll, type_of(MPI_INT), SUM, count, chosen, .seed = 1};
    size_t total = (size_t)count * (has_blocks(coll) ? (size_t)world_size : 1);
    char *send = allocate(total * sizeof(int)), *recv = allocate(total * sizeof(int));
    int sizes[MAX_RANKS];

    DOING("%s of %d ints, in place on rank %d", coll_names[coll], count, chosen);
    for (int rank = 0; rank < world_size; rank++)
        sizes[rank] = count;
    fill_input(&plan, world_rank == chosen ? recv : send, total);
    call_reduction(&plan, world_rank == chosen ? MPI_IN_PLACE : send, recv, sizes);
    if (coll != REDUCE || world_rank == chosen)
        check_result(&plan, recv, has_blocks(coll) ? (size_t)(count * world_rank) : 0,
                     (size_t)count);
    free(send);
    free(recv);
}

static void in_place_on_one_rank(void)
{
    for (enum coll coll = ALLREDUCE; coll < BCAST; coll++)
        for (size_t i = 0; i < CORE_LENGTH(counts); i++)
            for (int chosen = 0; chosen < world_size; chosen++)
                reduce_with_one_in_place(coll, counts[i], chosen);
}

/* Open MPI accepts this. The two pointers are equal on rank 0 only. */
static void aliased_allgather(void)
{
    for (size_t i = 0; i < CORE_LENGTH(counts); i++) {
        int count = counts[i], *all = new_gaps(count * world_size), *own = all + world_rank * count;

        for (int j = 0; j < count; j++)
            own[j] = value_of(world_rank, 0, j);
        MPI_Allgather(own, count, MPI_INT, all, count, MPI_INT, MPI_COMM_WORLD);
        for (int j = 0; j < count * world_size; j++)
            REQUIRE_EQUAL(all[j], value_of(j / count, 0, j % count));
        free(all);
    }
}

/* Open MPI accepts this for one element. MPICH does not: see errors.c. */
static void aliased_allreduce(void)
{
#ifdef OPEN_MPI
    int mine = 3, sum = 3;

    MPI_Allreduce(world_rank == 0 ? &sum : &mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE_EQUAL(sum, 3 * world_size);
#endif
}

static void idup_pending_during_setup(void)
{
    MPI_Comm fresh, other, copy = MPI_COMM_NULL;
    MPI_Request request;

    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    MPI_Comm_dup(MPI_COMM_WORLD, &fresh);
    if (world_rank == 0)
        MPI_Comm_idup(other, &copy, &request);
    check_every_collective(fresh, 3, 1);
    if (world_rank != 0)
        MPI_Comm_idup(other, &copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_every_collective(copy, 3, 2);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(mixed_layouts),
        CASE(struct_against_packed),
        CASE(empty_on_some_ranks),
        CASE(one_displaced_pair),
        CASE(bcast_from_a_shorter_root),
        CASE(in_place_on_one_rank),
        CASE(aliased_allgather),
        CASE(aliased_allreduce),
        CASE(idup_pending_during_setup),
        {0},
    };

    (void)argc;
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
