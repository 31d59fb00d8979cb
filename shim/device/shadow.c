/* A shadow spans a buffer from its first byte of data to its last, so any datatype works on it. */
#include "shim/device/shadow.h"

#include "shim/describe/describe.h"
#include "shim/describe/span.h"

#include <stdlib.h>
#include <string.h>

struct shape {
    MPI_Aint extent, true_lower, true_extent;
    MPI_Count bytes;
};

static struct shape shape_of(MPI_Datatype type)
{
    struct shape shape = {0};
    MPI_Aint lower;

    pmpi.Type_get_extent(type, &lower, &shape.extent);
    pmpi.Type_get_true_extent(type, &shape.true_lower, &shape.true_extent);
    pmpi.Type_size_x(type, &shape.bytes);
    return shape;
}

static void *device_data(const struct shim_shadow *side)
{
    return (void *)(side->buffer + side->lower);
}

static bool is_displaced(const struct shim_shadows *shadows, const struct shim_shadow *side)
{
    return core_coll_is_displaced(shadows->args.coll) && side == &shadows->recv;
}

static int stretch_count(const struct shim_shadows *shadows, const struct shim_shadow *side)
{
    return is_displaced(shadows, side) ? shadows->peers : 1;
}

static struct shim_stretch stretch_at(const struct shim_shadows *shadows,
                                      const struct shim_shadow *side, MPI_Count count, int index)
{
    return is_displaced(shadows, side) ? shim_block_of(&shadows->args, index)
                                       : (struct shim_stretch){0, count};
}

static void measure(const struct shim_shadows *shadows, struct shim_shadow *side)
{
    struct shim_span span = SHIM_SPAN_EMPTY;

    if (!(side->is_read || side->is_written) || !side->type || side->type == pmpi.type_null)
        return;
    struct shape shape = shape_of(side->type);

    for (int index = 0; index < stretch_count(shadows, side) && shape.bytes > 0; index++)
        shim_span_cover(&span, stretch_at(shadows, side, side->count, index), shape.extent);
    if (span.low > span.high)
        return;
    side->lower = span.low + shape.true_lower;
    side->bytes = (size_t)(span.high - span.low + shape.true_extent);
    side->is_device = gpu_memory_is_device(device_data(side));
}

/* Whether this rank is among those, on an intercommunicator too. */
static bool is_among(enum core_ranks ranks, const struct shim_comm *comm,
                     const struct shim_args *args)
{
    if (!comm->is_inter || !core_coll_has_root(args->coll))
        return core_ranks_include(ranks, args->root == comm->group.rank);
    return ranks == CORE_RANKS_ROOT ? args->root == MPI_ROOT
                                    : args->root != MPI_ROOT && args->root != MPI_PROC_NULL;
}

/* Says what this rank's part of the call reads and writes. */
static void find_roles(const struct shim_comm *comm, struct shim_shadows *shadows)
{
    const struct shim_args *args = &shadows->args;
    const struct core_traits *traits = &core_traits[args->coll];
    struct shim_shadow *send = &shadows->send, *recv = &shadows->recv;
    bool in_place = args->send == MPI_IN_PLACE;
    bool sends = is_among(traits->senders, comm, args),
         receives = is_among(traits->receivers, comm, args);

    *send = (struct shim_shadow){.is_read = sends && !in_place,
                                 .type = args->send_type,
                                 .count = args->send_count,
                                 .buffer = (MPI_Aint)args->send};
    *recv = (struct shim_shadow){.is_written = receives,
                                 .type = args->type,
                                 .count = args->count,
                                 .buffer = (MPI_Aint)args->recv};
    if (traits->reduces) {
        send->type = args->type;
        send->count = shim_whole_count(comm, args);
        shadows->result_count = send->count > 0 ? shim_result_count(comm, args) : 0;
        recv->count = in_place ? send->count : shadows->result_count;
        recv->is_read = in_place && receives;
        return;
    }
    send->count *= core_coll_sends_blocks(args->coll) ? shadows->peers : 1;
    shadows->result_count = recv->count *=
        core_coll_receives_blocks(args->coll) ? shadows->peers : 1;
    recv->is_read = receives || (sends && in_place); /* a rank may get less than it has room for */
}

/* Returns the buffer to pass in place of the program's. */
static void *fill(struct gpu_lane *lane, struct shim_shadow *side, char *room)
{
    if (!side->is_device)
        return (void *)side->buffer;
    /* MPI and user-defined ops may count on the data's alignment. */
    side->copy = room + (uintptr_t)device_data(side) % 64;
    if (side->is_read)
        gpu_lane_copy(lane, side->copy, device_data(side), side->bytes);
    return (void *)((MPI_Aint)side->copy - side->lower);
}

static size_t room_bytes(const struct shim_shadow *side)
{
    return side->is_device ? core_round_up(side->bytes, 64) + 64 : 0;
}

static int fill_both(struct shim_shadows *shadows)
{
    struct shim_shadow *send = &shadows->send, *recv = &shadows->recv;
    char *room;
    int status = gpu_stream_wait(NULL);

    if (status == CORE_OK)
        status = gpu_lane_staging(shadows->lane, room_bytes(send) + room_bytes(recv), &room);
    if (status != CORE_OK)
        return status;
    shadows->args.send = fill(shadows->lane, send, room);
    shadows->args.recv = fill(shadows->lane, recv, room + room_bytes(send));
    return gpu_lane_wait(shadows->lane);
}

int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows)
{
    struct shim_shadow *send = &out_shadows->send, *recv = &out_shadows->recv;
    struct gpu_memory memory;

    *out_shadows = (struct shim_shadows){.args = *args, .peers = comm->group.size};
    if (comm->is_inter)
        pmpi.Comm_remote_size(args->comm, &out_shadows->peers);
    find_roles(comm, out_shadows);
    measure(out_shadows, send);
    measure(out_shadows, recv);
    if (!send->is_device && !recv->is_device)
        return CORE_OK;
    gpu_memory_find(device_data(recv->is_device ? recv : send), &memory);

    int status = gpu_lane_take(&memory, &out_shadows->lane);
    if (status != CORE_OK)
        return status;
    gpu_lane_enter(out_shadows->lane);
    status = fill_both(out_shadows);
    gpu_lane_leave(out_shadows->lane);
    if (status != CORE_OK)
        gpu_lane_give_back(out_shadows->lane);
    return status;
}

/* Runs of one length at one distance, which go to the GPU as a single copy. */
struct rows {
    size_t start, bytes, pitch_bytes, count;
};

static void copy_rows(const struct shim_shadows *shadows, struct rows rows)
{
    const struct shim_shadow *recv = &shadows->recv;

    gpu_lane_copy_rows(shadows->lane, (char *)device_data(recv) + rows.start,
                       recv->copy + rows.start, rows.bytes,
                       rows.count > 1 ? rows.pitch_bytes : rows.bytes, rows.count);
}

/* A zero follows the marks. */
static void copy_marked(const struct shim_shadows *shadows, const char *marks)
{
    const char *end = marks + shadows->recv.bytes, *run = marks;
    struct rows rows = {0};

    while ((run = memchr(run, 1, (size_t)(end - run)))) {
        size_t start = (size_t)(run - marks), bytes = strlen(run);

        if (rows.count == 1)
            rows.pitch_bytes = start - rows.start;
        if (bytes != rows.bytes || start != rows.start + rows.count * rows.pitch_bytes) {
            copy_rows(shadows, rows);
            rows = (struct rows){start, bytes, 0, 0};
        }
        rows.count++;
        run += bytes;
    }
    copy_rows(shadows, rows);
}

/* MPI itself shows which bytes are data, by unpacking ones over zeros. */
static void drain_sparse(const struct shim_shadows *shadows, struct shape shape)
{
    const struct shim_shadow *recv = &shadows->recv;
    char *marks = memset(shim_allocate(recv->bytes + 1), 0, recv->bytes + 1);

    for (int index = 0; index < stretch_count(shadows, recv); index++) {
        struct shim_stretch stretch = stretch_at(shadows, recv, shadows->result_count, index);
        size_t bytes = (size_t)(stretch.count * shape.bytes);
        char *ones = memset(shim_allocate(bytes + 1), 1, bytes);

        shim_unpack(ones, (void *)((MPI_Aint)marks - recv->lower + stretch.first * shape.extent),
                    stretch.count, recv->type,
                    (struct shim_layout){.element_bytes = (size_t)shape.bytes});
        free(ones);
    }
    copy_marked(shadows, marks);
    free(marks);
}

static void drain(const struct shim_shadows *shadows)
{
    const struct shim_shadow *recv = &shadows->recv;
    struct shape shape = shape_of(recv->type);

    if (shape.bytes != shape.true_extent || shape.bytes != shape.extent) {
        drain_sparse(shadows, shape);
        return;
    }
    for (int index = 0; index < stretch_count(shadows, recv); index++) {
        struct shim_stretch stretch = stretch_at(shadows, recv, shadows->result_count, index);
        MPI_Aint at = stretch.first * shape.extent + shape.true_lower - recv->lower;

        gpu_lane_copy(shadows->lane, (char *)device_data(recv) + at, recv->copy + at,
                      (size_t)(stretch.count * shape.bytes));
    }
}

int shim_shadows_close(struct shim_shadows *shadows, bool keep)
{
    int status = CORE_OK;

    if (keep && shadows->recv.is_device && shadows->recv.is_written) {
        gpu_lane_enter(shadows->lane);
        drain(shadows);
        status = gpu_lane_wait(shadows->lane);
        gpu_lane_leave(shadows->lane);
    }
    gpu_lane_give_back(shadows->lane);
    return status;
}
