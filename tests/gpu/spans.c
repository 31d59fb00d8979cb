/*
 * usage: spans HOST-ENGINE CASE...
 * Buffers whose data lies in several allocations, of GPUs and of the host. HOST-ENGINE is the route
 * of a call on host buffers.
 *
 * A string says where the pieces lie, with a letter for each: Device, Managed, Stream-ordered,
 * another GPU's, Pinned, or the Heap, which is terabytes from all the others.
 */
#include "core/call.h"
#include "core/pcontrol.h"
#include "tests/gpu/device.h"
#include "tests/mpi/harness.h"
#include "tests/mpi/persistent.h"

#include <sys/resource.h>

#define WORLD MPI_COMM_WORLD

enum { MAX_PIECES = 4, MAX_RANKS = 8, FILLER = -7 };

static const char *host_engine;

static void require_engine(MPI_Comm comm, const char *engine)
{
    const char *taken = "none";

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &taken);
    REQUIRE_THAT(strcmp(taken, engine) == 0, "took %s, not %s", taken, engine);
}

/* An allocation of ints, what it holds first, and what it should hold afterwards. */
struct area {
    enum kind kind;
    int *data, *before, *after;
    size_t count;
};

static struct area area_new(char place, size_t count)
{
    static const enum kind kinds[] = {
        ['D'] = KIND_DEVICE, ['M'] = KIND_MANAGED, ['S'] = KIND_POOLED,
        ['G'] = KIND_DEVICE, ['P'] = KIND_PINNED,  ['H'] = KIND_HOST};
    size_t bytes = count * sizeof(int);
    struct area area = {kinds[(size_t)place], NULL, allocate(bytes), allocate(bytes), count};
    int gpu;

    GPU(gpu_select(world_rank + (place == 'G'), &gpu));
    area.data = (int *)device_new(area.kind, bytes);
    GPU(gpu_select(world_rank, &gpu));
    for (size_t i = 0; i < count; i++)
        area.before[i] = area.after[i] = FILLER;
    return area;
}

static void area_upload(char place, const struct area *area)
{
    int gpu;

    GPU(gpu_select(world_rank + (place == 'G'), &gpu));
    device_write(area->kind, area->data, area->before, area->count * sizeof(int));
    GPU(gpu_select(world_rank, &gpu));
}

static void area_check(const struct area *area)
{
    int *got = allocate(area->count * sizeof(int));

    device_read(area->kind, got, area->data, area->count * sizeof(int));
    for (size_t i = 0; i < area->count; i++)
        REQUIRE_THAT(got[i] == area->after[i], "int %zu is %d, not %d", i, got[i], area->after[i]);
    free(got);
}

static void area_free(struct area *area)
{
    device_delete(area->kind, (char *)area->data);
    free(area->before);
    free(area->after);
}

/*
 * An element has a piece in each area: ints 0, 2 and 4 of a slot. The send buffer is MPI_BOTTOM,
 * and the receive buffer lies `half_count` elements further. A plain one is a row of ints in the
 * first area.
 */
enum { PIECE_INTS = 3, SLOT_INTS = 6 };

enum making { BY_VECTOR, BY_DARRAY, BY_NESTING, BY_LARGE_COUNTS, WITH_EMPTY_MEMBER, BURIED };

struct trial {
    enum core_coll coll;
    MPI_Comm comm;
    const char *places;
    int count; /* of a block */
    enum making making;
    bool in_place, is_plain;
    int salt;
};

struct layout {
    struct trial trial;
    int piece_count, area_count, half_count;
    struct area areas[MAX_PIECES];
    MPI_Aint addresses[MAX_PIECES];
    MPI_Datatype type;
    void *send, *recv;
};

/* Deeper than pgshim decodes. */
static MPI_Datatype nest(MPI_Datatype type)
{
    for (int depth = 0; depth < 20; depth++) {
        MPI_Datatype inner = type;

        MPI_Type_contiguous(1, inner, &type);
        MPI_Type_free(&inner);
    }
    return type;
}

static MPI_Datatype piece_type(enum making making)
{
    MPI_Datatype type;

    if (making == BY_DARRAY) {
        MPI_Type_create_darray(2, 0, 1, (int[]){SLOT_INTS}, (int[]){MPI_DISTRIBUTE_CYCLIC},
                               (int[]){1}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
        return type;
    }
#if MPI_VERSION >= 4
    if (making == BY_LARGE_COUNTS) {
        MPI_Type_create_subarray_c(2, (MPI_Count[]){PIECE_INTS, 2}, (MPI_Count[]){PIECE_INTS, 1},
                                   (MPI_Count[]){0, 0}, MPI_ORDER_C, MPI_INT, &type);
        return type;
    }
#endif
    MPI_Type_vector(PIECE_INTS, 1, 2, MPI_INT, &type);
    return making == BY_NESTING ? nest(type) : type;
}

static MPI_Datatype spanning_type(const struct layout *self)
{
    MPI_Datatype piece = piece_type(self->trial.making), whole = MPI_DATATYPE_NULL, type;
    MPI_Datatype pieces[MAX_PIECES] = {piece, piece, piece, piece};

#if MPI_VERSION >= 4
    MPI_Count addresses[MAX_PIECES];

    for (int i = 0; i < self->piece_count; i++)
        addresses[i] = self->addresses[i];
    if (self->trial.making == BY_LARGE_COUNTS)
        MPI_Type_create_struct_c(self->piece_count, (MPI_Count[]){1, 1, 1, 1}, addresses, pieces,
                                 &whole);
#endif
    if (whole == MPI_DATATYPE_NULL && self->trial.salt % 2)
        MPI_Type_create_hindexed_block(self->piece_count, 1, self->addresses, piece, &whole);
    else if (whole == MPI_DATATYPE_NULL)
        MPI_Type_create_struct(self->piece_count, (int[]){1, 1, 1, 1}, self->addresses, pieces,
                               &whole);
    if (self->trial.making == BURIED)
        whole = nest(whole);
    if (self->trial.making == WITH_EMPTY_MEMBER) {
        MPI_Datatype members[] = {whole, MPI_DATATYPE_NULL};

        MPI_Type_contiguous(0, MPI_INT, &members[1]);
        MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, self->addresses[0]}, members,
                               &whole);
        MPI_Type_free(&members[0]);
        MPI_Type_free(&members[1]);
    }
    MPI_Type_create_resized(whole, 0, SLOT_INTS * sizeof(int), &type);
    MPI_Type_free(&whole);
    MPI_Type_free(&piece);
    return type;
}

static void layout_open(struct layout *self, struct trial trial)
{
    *self = (struct layout){trial, (int)strlen(trial.places),
                            .half_count = world_size * (trial.count + 1)};
    self->area_count = trial.is_plain ? 1 : self->piece_count;

    int extent_ints = trial.is_plain ? self->piece_count * PIECE_INTS : SLOT_INTS;
    size_t half_ints = (size_t)self->half_count * (size_t)extent_ints;
    for (int i = 0; i < self->area_count; i++) {
        self->areas[i] = area_new(trial.places[i], 2 * half_ints);
        MPI_Get_address(self->areas[i].data, &self->addresses[i]);
    }
    if (trial.is_plain)
        MPI_Type_contiguous(extent_ints, MPI_INT, &self->type);
    else
        self->type = spanning_type(self);
    MPI_Type_commit(&self->type);
    self->send = trial.is_plain ? self->areas->data : MPI_BOTTOM;
    self->recv = (void *)((uintptr_t)self->send + half_ints * sizeof(int));
}

static void layout_upload(const struct layout *self)
{
    for (int i = 0; i < self->area_count; i++)
        area_upload(self->trial.places[i], &self->areas[i]);
}

static void layout_check(const struct layout *self)
{
    for (int i = 0; i < self->area_count; i++)
        area_check(&self->areas[i]);
}

static void layout_close(struct layout *self)
{
    for (int i = 0; i < self->area_count; i++)
        area_free(&self->areas[i]);
    if (self->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&self->type);
}

/* Elements that are, or will be, the sum of what the world's ranks `first` to `last` have from
 * element `source` on. */
struct content {
    int first, last, source, count;
};

static void put(struct layout *self, bool is_input, int element, struct content content)
{
    int ints = self->piece_count * PIECE_INTS;

    for (int i = 0; i < content.count * ints; i++) {
        bool is_plain = self->trial.is_plain;
        struct area *area = &self->areas[is_plain ? 0 : i % ints / PIECE_INTS];
        int at =
            is_plain ? element * ints + i : (element + i / ints) * SLOT_INTS + 2 * (i % PIECE_INTS);

        area->after[at] = 0;
        for (int rank = content.first; rank <= content.last; rank++)
            area->after[at] += (content.source * ints + i + self->trial.salt) * (rank + 2) + rank;
        if (is_input)
            area->before[at] = area->after[at];
    }
}

static const struct layout *reduced;

static void add_pieces(void *in, void *inout, int *count, MPI_Datatype *type)
{
    REQUIRE(*type == reduced->type);
    for (int piece = 0; piece < reduced->piece_count; piece++) {
        const int *left = (const int *)((MPI_Aint)in + reduced->addresses[piece]);
        int *right = (int *)((MPI_Aint)inout + reduced->addresses[piece]);

        for (int i = 0; i < *count * SLOT_INTS; i += 2)
            right[i] += left[i];
    }
}

/* A call's peers, and its blocks in both buffers. Listed ones descend, with an element between. */
struct blocks {
    int rank, first_peer, peer_count, root;
    int counts[MAX_RANKS], starts[MAX_RANKS], offsets[MAX_RANKS];
    MPI_Aint wide_offsets[MAX_RANKS];
    MPI_Datatype types[MAX_RANKS];
};

static struct blocks blocks_of(const struct layout *self)
{
    const struct trial *trial = &self->trial;
    struct blocks blocks = {rank_in(trial->comm), 0, world_size, trial->salt % world_size};
    MPI_Aint lower, extent;
    int is_inter;

    MPI_Comm_test_inter(trial->comm, &is_inter);
    if (is_inter) {
        MPI_Comm_remote_size(trial->comm, &blocks.peer_count);
        blocks.first_peer = world_rank == 0;
    }
    MPI_Type_get_extent(self->type, &lower, &extent);
    for (int i = 0; i < blocks.peer_count; i++) {
        blocks.counts[i] = trial->count;
        blocks.starts[i] = (blocks.peer_count - 1 - i) * (trial->count + 1);
        blocks.offsets[i] = (int)(blocks.wide_offsets[i] = blocks.starts[i] * extent);
        blocks.types[i] = self->type;
    }
    return blocks;
}

static void prepare_reduction(struct layout *self, const struct blocks *blocks)
{
    enum core_coll coll = self->trial.coll;
    int count = self->trial.count, rank = blocks->rank;
    bool scatters = core_coll_scatters(coll);
    struct content sum = {blocks->first_peer, blocks->first_peer + blocks->peer_count - 1,
                          scatters ? rank * count : 0, count};

    put(self, true, self->trial.in_place ? self->half_count : 0,
        (struct content){world_rank, world_rank, 0, scatters ? count * world_size : count});
    if (core_coll_scans(coll))
        sum.last = rank - (coll == CORE_EXSCAN);
    if (sum.last >= 0 && (coll != CORE_REDUCE || rank == blocks->root))
        put(self, false, self->half_count, sum);
}

static int start_of(const struct layout *self, const struct blocks *blocks, enum core_blocks kind,
                    int block)
{
    if (kind == CORE_BLOCKS_ONE)
        return 0;
    return kind == CORE_BLOCKS_EVEN ? block * self->trial.count : blocks->starts[block];
}

static void prepare_move(struct layout *self, const struct blocks *blocks)
{
    enum core_coll coll = self->trial.coll;
    const struct core_traits *traits = &core_traits[coll];
    int count = self->trial.count, half = self->half_count;
    bool is_root = blocks->rank == blocks->root, sends_one = traits->send == CORE_BLOCKS_ONE;

    for (int block = 0; block < (sends_one ? 1 : blocks->peer_count); block++) {
        int at = start_of(self, blocks, traits->send, block);

        if (self->trial.in_place || (coll == CORE_BCAST && is_root))
            at = half + start_of(self, blocks, traits->recv, sends_one ? blocks->rank : block);
        put(self, true, at, (struct content){world_rank, world_rank, block * count, count});
    }
    for (int block = 0; block < blocks->peer_count; block++) {
        int peer = blocks->first_peer + block;

        if (core_coll_is_from_root(coll) ? block == blocks->root
                                         : is_root || !core_coll_is_to_root(coll))
            put(self, false, half + start_of(self, blocks, traits->recv, block),
                (struct content){peer, peer, sends_one ? 0 : blocks->rank * count, count});
    }
}

static void prepare(struct layout *self, const struct blocks *blocks)
{
    if (core_coll_reduces(self->trial.coll))
        prepare_reduction(self, blocks);
    else
        prepare_move(self, blocks);
    layout_upload(self);
}

static int call(const struct layout *self, const struct blocks *b, MPI_Op op)
{
    const void *send = self->trial.in_place ? MPI_IN_PLACE : self->send;
    void *recv = self->recv;
    int count = self->trial.count;
    MPI_Datatype type = self->type;
    MPI_Comm comm = self->trial.comm;

#define EVEN(buffer) buffer, count, type
#define LISTED(buffer) buffer, b->counts, b->starts, type
#define TYPED(buffer, offsets) buffer, b->counts, b->offsets, b->types
    switch (self->trial.coll) {
    case CORE_ALLREDUCE:
        return MPI_Allreduce(send, EVEN(recv), op, comm);
    case CORE_REDUCE:
        return MPI_Reduce(send, EVEN(recv), op, b->root, comm);
    case CORE_REDUCE_SCATTER:
        return MPI_Reduce_scatter(send, recv, b->counts, type, op, comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return MPI_Reduce_scatter_block(send, EVEN(recv), op, comm);
    case CORE_SCAN:
        return MPI_Scan(send, EVEN(recv), op, comm);
    case CORE_EXSCAN:
        return MPI_Exscan(send, EVEN(recv), op, comm);
    case CORE_BCAST:
        return MPI_Bcast(EVEN(recv), b->root, comm);
    case CORE_ALLGATHER:
        return MPI_Allgather(EVEN(send), EVEN(recv), comm);
    case CORE_ALLGATHERV:
        return MPI_Allgatherv(EVEN(send), LISTED(recv), comm);
    case CORE_ALLTOALL:
        return MPI_Alltoall(EVEN(send), EVEN(recv), comm);
    case CORE_ALLTOALLV:
        return MPI_Alltoallv(LISTED(send), LISTED(recv), comm);
    case CORE_ALLTOALLW:
        return MPI_Alltoallw(TYPED(send, offsets), TYPED(recv, offsets), comm);
    case CORE_GATHER:
        return MPI_Gather(EVEN(send), EVEN(recv), b->root, comm);
    case CORE_GATHERV:
        return MPI_Gatherv(EVEN(send), LISTED(recv), b->root, comm);
    case CORE_SCATTER:
        return MPI_Scatter(EVEN(send), EVEN(recv), b->root, comm);
    case CORE_SCATTERV:
        return MPI_Scatterv(LISTED(send), EVEN(recv), b->root, comm);
    case CORE_NEIGHBOR_ALLGATHER:
        return MPI_Neighbor_allgather(EVEN(send), EVEN(recv), comm);
    case CORE_NEIGHBOR_ALLGATHERV:
        return MPI_Neighbor_allgatherv(EVEN(send), LISTED(recv), comm);
    case CORE_NEIGHBOR_ALLTOALL:
        return MPI_Neighbor_alltoall(EVEN(send), EVEN(recv), comm);
    case CORE_NEIGHBOR_ALLTOALLV:
        return MPI_Neighbor_alltoallv(LISTED(send), LISTED(recv), comm);
    case CORE_NEIGHBOR_ALLTOALLW:
        return MPI_Neighbor_alltoallw(TYPED(send, wide_offsets), TYPED(recv, wide_offsets), comm);
    default:
        return MPI_ERR_OTHER;
    }
}

static void run_trial(struct trial trial)
{
    static int salt;
    struct layout layout;
    MPI_Op op;

    trial.salt = salt++;
    DOING("%s of %d in %s, making %d, in place %d, plain %d", core_coll_names[trial.coll],
          trial.count, trial.places, trial.making, trial.in_place, trial.is_plain);
    layout_open(&layout, trial);

    struct blocks blocks = blocks_of(&layout);
    prepare(&layout, &blocks);
    reduced = &layout;
    MPI_Op_create(add_pieces, 1, &op);
    REQUIRE_EQUAL(call(&layout, &blocks, op), MPI_SUCCESS);
    MPI_Op_free(&op);
    reduced = NULL;
    require_engine(trial.comm, strpbrk(trial.places, "DMSG") ? STAGED : host_engine);
    /* MPI leaves the first rank's result of an Exscan undefined. */
    if (trial.coll != CORE_EXSCAN || world_rank > 0)
        layout_check(&layout);
    layout_close(&layout);
}

/* All ranks are neighbours, so those calls do what the others do. */
static MPI_Comm complete_graph(void)
{
    int ranks[MAX_RANKS], weights[MAX_RANKS];
    MPI_Comm comm;

    REQUIRE(world_size <= MAX_RANKS);
    for (int rank = 0; rank < MAX_RANKS; rank++)
        weights[rank] = ranks[rank] = rank;
    MPI_Dist_graph_create_adjacent(WORLD, world_size, ranks, weights, world_size, ranks, weights,
                                   MPI_INFO_NULL, 0, &comm);
    return comm;
}

static bool may_be_in_place(enum core_coll coll)
{
    return !core_coll_has_root(coll) && !core_coll_has_neighbours(coll);
}

static void each_collective(struct trial trial, bool reduces)
{
    trial.comm = complete_graph();
    for (trial.coll = 0; trial.coll < CORE_COLL_COUNT; trial.coll++)
        if (core_coll_has_data(trial.coll) && core_coll_reduces(trial.coll) == reduces &&
            (!trial.in_place || may_be_in_place(trial.coll)))
            run_trial(trial);
    MPI_Comm_free(&trial.comm);
}

static void start(void)
{
    int gpu;

    GPU(gpu_select(world_rank, &gpu));
}

static void moves(void)
{
    each_collective((struct trial){.places = "HD", .count = 1}, false);
    each_collective((struct trial){.places = "PDP", .count = 5}, false);
    each_collective((struct trial){.places = "DGHM", .count = 300}, false);
    each_collective((struct trial){.places = "SD", .count = 20, .in_place = true}, false);
    each_collective((struct trial){.places = "HD", .count = 3, .in_place = true}, false);
    each_collective((struct trial){.places = "DH", .count = 300, .is_plain = world_rank == 0},
                    false);
}

/* Few elements, since MPICH allocates the span for each. */
static void reductions(void)
{
    each_collective((struct trial){.places = "DD", .count = 1}, true);
    each_collective((struct trial){.places = "PDP", .count = 2}, true);
}

/* For these, stock MPI would allocate the terabytes between the pieces. */
static void far_reductions(void)
{
    each_collective((struct trial){.places = "HDH", .count = 300}, true);
    each_collective((struct trial){.places = "DH", .count = 3, .in_place = true}, true);
}

static void on_the_host(void)
{
    each_collective((struct trial){.places = "PH", .count = 300}, false);
    each_collective((struct trial){.places = "HP", .count = 3}, true);
}

static void undecoded_types(void)
{
    struct trial trial = {CORE_ALLTOALL, WORLD, "HDH", 11};

    for (trial.making = BY_DARRAY; trial.making < BURIED; trial.making++)
        run_trial(trial);
}

/* Ends the job. */
static void buried_pieces(void)
{
    run_trial((struct trial){CORE_ALLTOALL, WORLD, "HD", 1, BURIED});
}

/* Rank 0 on one side, and all the others opposite. */
static void intercommunicator(void)
{
    const enum core_coll colls[] = {CORE_ALLGATHERV, CORE_ALLTOALL, CORE_ALLTOALLW};
    MPI_Comm side, inter;

    MPI_Comm_split(WORLD, world_rank == 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, world_rank == 0, 0, &inter);
    for (size_t i = 0; i < CORE_LENGTH(colls); i++)
        run_trial((struct trial){colls[i], inter, "HDH", 7});
    run_trial((struct trial){CORE_ALLREDUCE, inter, "DPD", 2});
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

/* Each needs address space of its own, and outlives its type and its lists. */
static void many_requests(void)
{
    enum { COUNT = 12 };
    struct layout layouts[COUNT];
    MPI_Request requests[COUNT];

    for (int i = 0; i < COUNT; i++) {
        struct layout *layout = &layouts[i];
        static struct blocks blocks;

        layout_open(layout, (struct trial){CORE_ALLGATHER, WORLD, "HD", 2, .salt = i});
        blocks = blocks_of(layout);
        prepare(layout, &blocks);
        MPI_Iallgather(layout->send, 2, layout->type, layout->recv, 2, layout->type, WORLD,
                       &requests[i]);
        require_engine(WORLD, STAGED);
        MPI_Type_free(&layout->type);
    }
    for (int i = COUNT - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        layout_check(&layouts[i]);
        layout_close(&layouts[i]);
    }
}

/* Each start reads the buffers afresh. */
static void restarts(void)
{
    struct layout layout;
    MPI_Request request;

    layout_open(&layout, (struct trial){CORE_ALLTOALLW, WORLD, "HDG", 4});

    struct blocks blocks = blocks_of(&layout);
    MPI_Alltoallw_init(layout.send, blocks.counts, blocks.offsets, blocks.types, layout.recv,
                       blocks.counts, blocks.offsets, blocks.types, WORLD, MPI_INFO_NULL, &request);
    require_engine(WORLD, STAGED);
    for (; layout.trial.salt < 3; layout.trial.salt++) {
        prepare(&layout, &blocks);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        layout_check(&layout);
    }
    MPI_Request_free(&request);
    layout_close(&layout);
}

/* Each block of a v call has an area. Displacements of such units reach any address. */
enum { UNIT_INTS = 16384, UNIT_BYTES = UNIT_INTS * sizeof(int) };

static void displaced_round(const char *places, enum core_coll coll)
{
    const int size = world_size;
    struct area own = area_new('D', (size_t)size * UNIT_INTS), areas[MAX_RANKS];
    int counts[MAX_RANKS], starts[MAX_RANKS], own_starts[MAX_RANKS];
    size_t length = strlen(places);
    uintptr_t base = (uintptr_t)own.data / UNIT_BYTES * UNIT_BYTES - UNIT_BYTES;
    MPI_Datatype unit;

    DOING("%s into %s", core_coll_names[coll], places);
    for (size_t i = 0; i < own.count; i++)
        own.before[i] = own.after[i] = (int)i * size + world_rank;
    area_upload('D', &own);
    for (int rank = 0; rank < size; rank++) {
        struct area *area = &areas[rank];
        int first = coll == CORE_ALLTOALLV ? world_rank * UNIT_INTS : 0;

        *area = area_new(places[(size_t)rank % length], 2 * (size_t)UNIT_INTS);

        size_t skip = -(uintptr_t)area->data % UNIT_BYTES / sizeof(int);
        for (int i = 0; i < UNIT_INTS; i++)
            area->after[skip + (size_t)i] = (first + i) * size + rank;
        area_upload(places[(size_t)rank % length], area);
        counts[rank] = 1;
        starts[rank] = (int)((intptr_t)((uintptr_t)(area->data + skip) - base) / UNIT_BYTES);
        own_starts[rank] = rank;
    }
    MPI_Type_contiguous(UNIT_INTS, MPI_INT, &unit);
    MPI_Type_commit(&unit);
    if (coll == CORE_ALLTOALLV)
        MPI_Alltoallv(own.data, counts, own_starts, unit, (void *)base, counts, starts, unit,
                      WORLD);
    else
        MPI_Allgatherv(own.data, 1, unit, (void *)base, counts, starts, unit, WORLD);
    require_engine(WORLD, STAGED);
    MPI_Type_free(&unit);
    for (int rank = 0; rank < size; rank++) {
        area_check(&areas[rank]);
        area_free(&areas[rank]);
    }
    area_free(&own);
}

static void displaced_blocks(void)
{
    const char *const places[] = {"D", "HD", "DH", "DM"};

    for (size_t i = 0; i < CORE_LENGTH(places); i++) {
        displaced_round(places[i], CORE_ALLGATHERV);
        displaced_round(places[i], CORE_ALLTOALLV);
    }
}

static size_t peak_bytes(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return (size_t)usage.ru_maxrss * CORE_KIB;
}

/* The middle one of three ints, in each row of a gibibyte. */
static void thin_column(void)
{
    enum { ROWS = 32, PITCH_INTS = CORE_GIB / sizeof(int) / ROWS };
    int *matrix = (int *)device_new(KIND_DEVICE, CORE_GIB), rows[ROWS][3];
    size_t before_bytes = peak_bytes();
    MPI_Datatype column;

    for (int row = 0; row < ROWS; row++) {
        rows[row][0] = rows[row][2] = world_rank;
        rows[row][1] = world_rank == 0 ? row : FILLER;
        device_write(KIND_DEVICE, matrix + (size_t)row * PITCH_INTS, rows[row], sizeof *rows);
    }
    MPI_Type_vector(ROWS, 1, PITCH_INTS, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Bcast(matrix + 1, 1, column, 0, WORLD);
    require_engine(WORLD, STAGED);
    MPI_Type_free(&column);
    for (int row = 0; row < ROWS; row++) {
        int got[3];

        device_read(KIND_DEVICE, got, matrix + (size_t)row * PITCH_INTS, sizeof got);
        REQUIRE(got[0] == world_rank && got[1] == row && got[2] == world_rank);
    }
    REQUIRE(peak_bytes() - before_bytes < CORE_GIB / 4);
    device_delete(KIND_DEVICE, (char *)matrix);
}

/* Thousands of single ints in no order, of which one is on a GPU. */
static void one_among_many(void)
{
    enum { COUNT = 4099, LONER = COUNT - 5 };
    struct area low = area_new('P', 2 * (size_t)COUNT), device = area_new('D', 3),
                high = area_new('P', 2 * (size_t)COUNT);
    MPI_Aint *addresses = allocate(COUNT * sizeof *addresses);
    MPI_Datatype type;

    for (int i = 0; i < COUNT; i++) {
        struct area *area = i == LONER ? &device : i % 3 ? &low : &high;
        int at = i == LONER ? 1 : 2 * (i * 1021 % COUNT);

        area->after[at] = i;
        area->before[at] = world_rank == 0 ? i : FILLER;
        MPI_Get_address(area->data + at, &addresses[i]);
    }
    area_upload('P', &low);
    area_upload('D', &device);
    area_upload('P', &high);
    MPI_Type_create_hindexed_block(COUNT, 1, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    require_engine(WORLD, STAGED);
    MPI_Type_free(&type);
    free(addresses);
    for (int i = 0; i < 3; i++) {
        struct area *area = (struct area *[]){&low, &device, &high}[i];

        area_check(area);
        area_free(area);
    }
}

/* Columns that lie side by side: first with a gap in each row, then with none. */
static void transposition(void)
{
    enum { ROWS = 40, COLUMNS = 13 };
    struct area area = area_new('D', (size_t)ROWS * COLUMNS);
    int dense[ROWS * COLUMNS];
    MPI_Datatype vector, column;

    MPI_Type_vector(ROWS, 1, COLUMNS, MPI_INT, &vector);
    MPI_Type_create_resized(vector, 0, sizeof(int), &column);
    MPI_Type_commit(&column);
    for (int count = COLUMNS - 1; count <= COLUMNS; count++) {
        for (int i = 0; i < count * ROWS; i++)
            area.after[i % ROWS * COLUMNS + i / ROWS] = dense[i] = i + count;
        area_upload('D', &area);
        MPI_Allgather(dense, count * ROWS, MPI_INT, area.data, count, column, MPI_COMM_SELF);
        require_engine(MPI_COMM_SELF, STAGED);
        area_check(&area);
    }
    MPI_Type_free(&column);
    MPI_Type_free(&vector);
    area_free(&area);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(start),
                                             CASE(moves),
                                             CASE(reductions),
                                             CASE(far_reductions),
                                             CASE(on_the_host),
                                             CASE(undecoded_types),
                                             CASE(buried_pieces),
                                             CASE(intercommunicator),
                                             CASE(many_requests),
                                             CASE(restarts),
                                             CASE(displaced_blocks),
                                             CASE(thin_column),
                                             CASE(transposition),
                                             CASE(one_among_many),
                                             {0}};

    REQUIRE(argc > 2);
    host_engine = argv[1];
    return run_cases(cases, argv + 2, MPI_THREAD_SINGLE);
}
