/* One collective call on GPU memory, with its result, the bytes around it and its route checked. */
#pragma once

#include "core/call.h"
#include "core/pcontrol.h"
#include "tests/gpu/device.h"
#include "tests/mpi4/sides.h"

enum { GUARD_BYTES = 64, FILLER = 0x5a, MAX_RANKS = 16 };

struct trial {
    enum core_coll coll;
    MPI_Comm comm;
    int count; /* of the buffer, or of a typical block */
    MPI_Datatype type;
    MPI_Op op;
    int root;
    bool in_place;
    enum kind kind;
    size_t shift_bytes;                                  /* from the allocation's alignment */
    const char *engine;                                  /* NULL for any */
    enum { NEITHER_SIDE, SEND_SIDE, RECV_SIDE } on_host; /* whatever `kind` says */
    bool has_gaps;                                       /* MPI is given spaced_int() */
    bool composes;                                       /* `op` is a user's, of `compose` */
};

/* A buffer, its first contents, and what it should hold afterwards. */
struct image {
    char *allocation, *data, *before, *after;
    size_t bytes, lead_bytes;
};

static inline const char *last_engine(MPI_Comm comm)
{
    const char *engine = "stock";

    MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);
    return engine;
}

static inline void require_engine(MPI_Comm comm, const char *engine)
{
    if (getenv("TEST_MAY_BE_STOCK") && strcmp(last_engine(comm), "mpi") == 0)
        return;
    REQUIRE_THAT(!engine || strcmp(last_engine(comm), engine) == 0, "took %s, not %s",
                 last_engine(comm), engine);
}

static inline size_t type_bytes(MPI_Datatype type)
{
    int bytes;

    MPI_Type_size(type, &bytes);
    return (size_t)bytes;
}

/* The two bytes are a map x -> high * x + low. Composing them does not commute. */
static inline long compose(long left, long right)
{
    return ((left >> 8) * (right >> 8) & 255) << 8 | (((right >> 8) * left + right) & 255);
}

/* Small whole numbers keep every order of a reduction exact. */
static inline long trial_input(const struct trial *trial, unsigned serial, int rank, size_t index)
{
    long noise = (long)(((index + serial) * 2654435761U + (unsigned)rank * 40503U) >> 7 & 7);

    if (trial->composes)
        return (2 * noise + 3) << 8 | (noise + rank);
    return trial->op == MPI_PROD ? 1 + ((size_t)rank == index % 3) * noise : noise;
}

static inline long trial_result(const struct trial *trial, unsigned serial, int size, size_t index)
{
    long result = trial_input(trial, serial, 0, index);

    for (int rank = 1; rank < size; rank++) {
        long next = trial_input(trial, serial, rank, index);

        if (trial->composes)
            result = compose(result, next);
        else if (trial->op == MPI_MIN || trial->op == MPI_MAX)
            result = (next < result) == (trial->op == MPI_MIN) ? next : result;
        else if (trial->op == MPI_PROD || trial->op == MPI_BXOR)
            result = trial->op == MPI_PROD ? result * next : result ^ next;
        else
            result += next;
    }
    return result;
}

static inline size_t trial_extent(const struct trial *trial)
{
    return type_bytes(trial->type) << trial->has_gaps;
}

static inline enum kind kind_of(const struct trial *trial, bool is_send)
{
    return trial->on_host == (is_send ? SEND_SIDE : RECV_SIDE) ? KIND_HOST : trial->kind;
}

static inline void put(const struct trial *trial, size_t bytes, char *data, size_t index,
                       long value)
{
    float narrow = (float)value;
    double wide[] = {(double)value, 2 * (double)value};

    if (trial->type == MPI_FLOAT)
        memcpy(data + index * bytes, &narrow, bytes);
    else if (trial->type == MPI_DOUBLE || trial->type == MPI_C_DOUBLE_COMPLEX)
        memcpy(data + index * bytes, wide, bytes);
    else
        memcpy(data + index * bytes, &value, bytes >> trial->has_gaps);
}

static inline struct image image_new(enum kind kind, size_t bytes, size_t shift_bytes)
{
    struct image image = {.lead_bytes = GUARD_BYTES + shift_bytes};

    image.bytes = image.lead_bytes + bytes + GUARD_BYTES;
    image.allocation = device_new(kind, image.bytes);
    image.data = image.allocation + image.lead_bytes;
    image.before = (char *)memset(allocate(image.bytes), FILLER, image.bytes) + image.lead_bytes;
    image.after = (char *)memset(allocate(image.bytes), FILLER, image.bytes) + image.lead_bytes;
    return image;
}

static inline void image_upload(enum kind kind, const struct image *image)
{
    device_write(kind, image->allocation, image->before - image->lead_bytes, image->bytes);
}

/* The bytes from `loose_from` to `loose_to` may hold anything. */
static inline void image_check(enum kind kind, struct image *image, size_t loose_from,
                               size_t loose_to)
{
    char *got = image->before - image->lead_bytes, *want = image->after - image->lead_bytes;

    device_read(kind, got, image->allocation, image->bytes);
    memcpy(image->before + loose_from, image->after + loose_from, loose_to - loose_from);
    if (memcmp(got, want, image->bytes) != 0)
        for (size_t at = 0;; at++)
            REQUIRE_THAT(got[at] == want[at], "byte %td is %d, not %d",
                         (ptrdiff_t)(at - image->lead_bytes), got[at], want[at]);
    device_delete(kind, image->allocation);
    free(got);
    free(want);
}

struct layout {
    int counts[MAX_RANKS], offsets[MAX_RANKS];
    size_t total;
};

/* Uneven blocks include a short first one and an empty one. Odd ranks gather backwards, with gaps.
 */
static inline struct layout lay_out(const struct trial *trial, int rank, int size)
{
    bool is_uneven = trial->coll == CORE_REDUCE_SCATTER || trial->coll == CORE_ALLGATHERV;
    bool is_scattered = trial->coll == CORE_ALLGATHERV && rank % 2;
    struct layout layout = {0};

    REQUIRE(size <= MAX_RANKS);
    for (int step = 0; step < size; step++) {
        int block = is_scattered ? size - 1 - step : step;

        layout.counts[block] = trial->count;
        if (is_uneven && size > 1)
            layout.counts[block] =
                block == 0 ? trial->count / 3 : (block != 2) * (trial->count + block);
        layout.offsets[block] = (int)layout.total + 3 * is_scattered;
        layout.total = (size_t)layout.offsets[block] + (size_t)layout.counts[block];
    }
    return layout;
}

static inline int trial_call(const struct trial *t, const struct layout *layout, const void *send,
                             void *recv)
{
    MPI_Datatype type = t->has_gaps ? spaced_int() : t->type;

    switch (t->coll) {
    case CORE_SCAN:
        return MPI_Scan(send, recv, t->count, type, t->op, t->comm);
    case CORE_EXSCAN:
        return MPI_Exscan(send, recv, t->count, type, t->op, t->comm);
    case CORE_ALLREDUCE:
        return MPI_Allreduce(send, recv, t->count, type, t->op, t->comm);
    case CORE_BCAST:
        return MPI_Bcast(recv, t->count, type, t->root, t->comm);
    case CORE_REDUCE:
        return MPI_Reduce(send, rank_in(t->comm) == t->root ? recv : NULL, t->count, type, t->op,
                          t->root, t->comm);
    case CORE_REDUCE_SCATTER:
        return MPI_Reduce_scatter(send, recv, layout->counts, type, t->op, t->comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return MPI_Reduce_scatter_block(send, recv, t->count, type, t->op, t->comm);
    case CORE_ALLGATHER:
        return MPI_Allgather(send, t->count, type, recv, t->count, type, t->comm);
    case CORE_ALLGATHERV:
        return MPI_Allgatherv(send, layout->counts[rank_in(t->comm)], type, recv, layout->counts,
                              layout->offsets, type, t->comm);
    default:
        return MPI_Alltoall(send, t->count, type, recv, t->count, type, t->comm);
    }
}

static inline void write_results(const struct trial *trial, unsigned serial,
                                 const struct layout *layout, size_t count, char *after)
{
    int rank = rank_in(trial->comm), size = size_of(trial->comm);
    size_t bytes = trial_extent(trial), own = (size_t)layout->offsets[rank];
    enum core_coll coll = trial->coll;

    if (core_coll_reduces(coll)) {
        size_t first = core_coll_scatters(coll) ? own : 0;
        int operands = coll == CORE_SCAN ? rank + 1 : coll == CORE_EXSCAN ? rank : size;

        /* With none, the buffer keeps what it held: in place, that is rank 0's input. */
        if (operands == 0 && !trial->in_place)
            return;
        for (size_t i = 0; i < count && (coll != CORE_REDUCE || rank == trial->root); i++)
            put(trial, bytes, after, i, trial_result(trial, serial, operands, first + i));
    } else if (coll == CORE_BCAST) {
        for (size_t i = 0; i < count; i++)
            put(trial, bytes, after, i, trial_input(trial, serial, trial->root, i));
    } else {
        for (int from = 0; from < size; from++)
            for (size_t i = 0; i < (size_t)layout->counts[from]; i++)
                put(trial, bytes, after, (size_t)layout->offsets[from] + i,
                    trial_input(trial, serial, from, coll == CORE_ALLTOALL ? own + i : i));
    }
}

/* If set, runs just before and just after each call. */
static void (*trial_hook)(bool is_before);

/* A rank that has no data on a GPU has nothing to stage. */
static inline void require_route(const struct trial *trial, bool uses_send, bool uses_recv)
{
    if ((uses_send && trial->on_host != SEND_SIDE) || (uses_recv && trial->on_host != RECV_SIDE))
        require_engine(trial->comm, trial->engine);
    else
        REQUIRE(strcmp(last_engine(trial->comm), STAGED) != 0);
}

/* The buffer's own address lies outside the allocation, where the blocks have displacements. */
static inline struct image image_for(enum kind kind, struct side *side, size_t shift_bytes)
{
    struct image image = image_new(kind, (size_t)(side->high - side->low), shift_bytes);

    if (side->blocks > 0)
        side->buffer = (char *)((MPI_Aint)image.data - side->low);
    return image;
}

static inline bool has_data(const struct side *side)
{
    for (int block = 0; block < side->blocks; block++)
        if (side->counts[block] > 0)
            return true;
    return false;
}

/* On ints, whatever the trial's type. A neighbourhood call needs a staircase for `comm`. */
static inline void run_exchange(const struct trial *trial)
{
    int rank = rank_in(trial->comm);
    struct exchange exchange = {trial->coll,
                                trial->comm,
                                trial->root,
                                trial->count,
                                trial->in_place,
                                trial->has_gaps,
                                trial->count + 32 * MAX_RANKS,
                                (int)trial->coll};
    struct side out, in;

    DOING("%s of %d, in place %d, gaps %d, kind %d, side %d on the host",
          core_coll_names[trial->coll], trial->count, trial->in_place, trial->has_gaps, trial->kind,
          trial->on_host);
    find_sides(&exchange, &out, &in);

    struct image send = image_for(kind_of(trial, true), &out, trial->shift_bytes);
    struct image recv = image_for(kind_of(trial, false), &in, trial->shift_bytes);
    for (int block = 0; block < out.blocks; block++)
        write_between(&exchange, &out, block, rank, out.peers[block],
                      send.before + (out.addresses[block] - out.low));
    memcpy(send.after, send.before, (size_t)(out.high - out.low));
    for (int block = 0; block < in.blocks; block++) {
        MPI_Aint at = in.addresses[block] - in.low;

        write_between(&exchange, &in, block, in.peers[block], rank, recv.after + at);
        if (starts_in_room(&exchange, &out, block))
            write_between(&exchange, &in, block, rank, block, recv.before + at);
    }
    image_upload(kind_of(trial, true), &send);
    image_upload(kind_of(trial, false), &recv);
    if (trial_hook)
        trial_hook(true);
    REQUIRE_EQUAL(call_exchange(&exchange, &out, &in), MPI_SUCCESS);
    if (trial_hook)
        trial_hook(false);
    require_route(trial, has_data(&out), has_data(&in));
    image_check(kind_of(trial, false), &recv, 0, 0);
    image_check(kind_of(trial, true), &send, 0, 0);
}

static inline void run_trial(const struct trial *trial)
{
    static _Thread_local unsigned serial;

    if (core_coll_has_edges(trial->coll)) {
        run_exchange(trial);
        return;
    }

    int rank = rank_in(trial->comm), size = size_of(trial->comm);
    enum core_coll coll = trial->coll;
    struct layout layout = lay_out(trial, rank, size);
    bool scatters = coll == CORE_REDUCE_SCATTER || coll == CORE_REDUCE_SCATTER_BLOCK;
    bool gathers = coll == CORE_ALLGATHER || coll == CORE_ALLGATHERV;
    bool in_place =
        coll == CORE_BCAST || (trial->in_place && (coll != CORE_REDUCE || rank == trial->root));
    size_t bytes = trial_extent(trial), own = (size_t)layout.counts[rank];
    size_t inputs = scatters || coll == CORE_ALLTOALL ? layout.total : own;
    size_t outputs = gathers || coll == CORE_ALLTOALL ? layout.total : own;
    size_t room = in_place ? core_max(inputs, outputs) : outputs;
    struct image send =
        image_new(kind_of(trial, true), in_place ? 0 : inputs * bytes, trial->shift_bytes);
    struct image recv = image_new(kind_of(trial, false), room * bytes, trial->shift_bytes);
    char *input =
        in_place ? recv.before + (gathers ? (size_t)layout.offsets[rank] * bytes : 0) : send.before;

    DOING("%s of %d x %zu bytes, in place %d, kind %d", core_coll_names[coll], trial->count, bytes,
          in_place, trial->kind);
    PMPI_Bcast(&serial, 1, MPI_UNSIGNED, 0, trial->comm);
    serial++;
    for (size_t i = 0; i < inputs; i++)
        put(trial, bytes, input, i, trial_input(trial, serial, rank, i));
    memcpy(send.after, send.before, in_place ? 0 : inputs * bytes);
    write_results(trial, serial, &layout, outputs, recv.after);
    image_upload(kind_of(trial, true), &send);
    image_upload(kind_of(trial, false), &recv);
    if (trial_hook)
        trial_hook(true);
    REQUIRE_EQUAL(trial_call(trial, &layout, in_place ? MPI_IN_PLACE : send.data, recv.data), 0);
    if (trial_hook)
        trial_hook(false);
    if (trial->on_host == NEITHER_SIDE)
        require_engine(trial->comm, trial->engine);
    else
        require_route(trial, !in_place,
                      in_place ||
                          core_ranks_include(core_traits[coll].receivers,
                                             rank == (coll == CORE_REDUCE ? trial->root : 0)));
    image_check(kind_of(trial, false), &recv, outputs * bytes, room * bytes);
    image_check(kind_of(trial, true), &send, 0, 0);
}
