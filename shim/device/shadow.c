/*
 * A shadow spans a buffer from its first byte of data to its last, so any datatype works on it.
 * Blocks with types of their own may lie in several allocations, and then each has a shadow.
 */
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
    return (void *)(side->side.address + (uintptr_t)side->lower);
}

/* Elements in a row. */
struct block {
    MPI_Aint offset; /* from the buffer's address */
    MPI_Count count; /* 0 if it has no data */
    MPI_Datatype type;
    struct shape shape;
};

static struct block block_at(const struct shim_side *side, int index)
{
    struct block block = {.count = shim_side_count(side, index),
                          .type = shim_side_type(side, index)};

    if (block.count <= 0 || !block.type || block.type == pmpi.type_null ||
        (block.shape = shape_of(block.type)).bytes == 0)
        return (struct block){0};
    block.offset = (MPI_Aint)(shim_side_address(side, index, block.shape.extent) - side->address);
    return block;
}

static bool is_used(const struct shim_shadow *side)
{
    return (side->is_read || side->is_written) && shim_side_has_its_lists(&side->side);
}

static void measure(struct shim_shadow *side)
{
    MPI_Aint low = PTRDIFF_MAX, high = PTRDIFF_MIN;

    if (!is_used(side))
        return;
    for (int index = 0; index < side->block_count; index++) {
        struct block block = block_at(&side->side, index);
        struct shim_span span = SHIM_SPAN_EMPTY;

        if (block.count == 0)
            continue;
        shim_span_cover(&span, (struct shim_stretch){0, block.count}, block.shape.extent);
        span.low += block.offset + block.shape.true_lower;
        span.high += block.offset + block.shape.true_lower + block.shape.true_extent;
        low = span.low < low ? span.low : low;
        high = span.high > high ? span.high : high;
    }
    if (low > high)
        return;
    side->lower = low;
    side->bytes = (size_t)(high - low);
    side->is_device = gpu_memory_is_device(device_data(side));
}

/* A side of even blocks counts as one long block. Its count may be rubbish. */
static struct shim_shadow shadow_of(struct shim_side side, int degree)
{
    if (side.blocks == CORE_BLOCKS_EVEN) {
        side.blocks = CORE_BLOCKS_ONE;
        (void)__builtin_mul_overflow(side.count, degree, &side.count);
    }
    return (struct shim_shadow){.side = side,
                                .block_count = side.blocks == CORE_BLOCKS_ONE ? 1 : degree};
}

static struct shim_shadow shadow_of_elements(const void *buffer, MPI_Count count, MPI_Datatype type)
{
    return shadow_of((struct shim_side){CORE_BLOCKS_ONE, (uintptr_t)buffer, count, .type = type},
                     1);
}

static struct shim_shadow shadow_of_block(const struct shim_shadow *side, int index)
{
    struct block block = block_at(&side->side, index);
    struct shim_shadow part = shadow_of_elements(
        (void *)(side->side.address + (uintptr_t)block.offset), block.count, block.type);

    part.is_read = side->is_read;
    part.is_written = side->is_written;
    measure(&part);
    return part;
}

/* Returns where a measured side has some data on a GPU, or NULL. */
static const void *locate(struct shim_shadow *side)
{
    struct gpu_memory memory;
    const char *data = device_data(side);

    if (side->side.blocks != CORE_BLOCKS_TYPED || side->bytes == 0 ||
        (side->is_device && gpu_memory_find(data, &memory) &&
         (size_t)(data - memory.base) + side->bytes <= memory.bytes))
        return side->is_device ? data : NULL;
    for (int index = 0; index < side->block_count; index++) {
        struct shim_shadow part = shadow_of_block(side, index);

        if (part.is_device) {
            side->is_device = side->is_split = true;
            return device_data(&part);
        }
    }
    return NULL;
}

/* Says what this rank's part of the call reads and writes. */
static void find_roles(const struct shim_comm *comm, struct shim_shadows *shadows)
{
    const struct shim_args *args = &shadows->args;
    const struct core_traits *traits = &core_traits[args->coll];
    struct shim_shadow *send = &shadows->send, *recv = &shadows->recv;
    bool in_place = args->send == MPI_IN_PLACE;
    bool sends = shim_is_among(traits->senders, args, comm->is_inter, comm->group.rank),
         receives = shim_is_among(traits->receivers, args, comm->is_inter, comm->group.rank) &&
                    args->recv != MPI_IN_PLACE;

    if (core_coll_reduces(args->coll)) {
        MPI_Count count = shim_whole_count(comm, args);

        shadows->result_count = count > 0 ? shim_result_count(comm, args) : 0;
        *send = shadow_of_elements(args->send, count, args->type);
        *recv =
            shadow_of_elements(args->recv, in_place ? count : shadows->result_count, args->type);
        recv->is_read = in_place && (receives || core_coll_scans(args->coll));
    } else {
        struct shim_degrees degrees = shim_degrees_of(args->comm, args->coll);

        *send = shadow_of(shim_send_side(args), degrees.sends);
        *recv = shadow_of(shim_recv_side(args), degrees.recvs);
        /* A rank may get less than it has room for. */
        recv->is_read = receives || (sends && in_place && !core_coll_has_edges(args->coll));
    }
    send->is_read = sends && !in_place;
    recv->is_written = receives;
}

/* Returns the buffer to pass in place of the program's. */
static void *fill(struct gpu_lane *lane, struct shim_shadow *side, char *room)
{
    if (!side->is_device)
        return (void *)side->side.address;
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

static size_t list_bytes(const struct shim_shadow *side)
{
    return core_round_up((size_t)side->block_count * (sizeof(MPI_Count) + sizeof(MPI_Aint)), 64);
}

/* For either side of a call that has a split one. New lists come first. */
static size_t listed_room_bytes(const struct shim_shadow *side)
{
    size_t bytes = list_bytes(side);

    for (int index = 0; side->is_split && index < side->block_count; index++)
        bytes += room_bytes((struct shim_shadow[]){shadow_of_block(side, index)});
    return bytes + (side->is_split ? 0 : room_bytes(side));
}

/* The lists are those of a `_c` form, since a block on the host may be far from the copies. */
static void *fill_listed(struct gpu_lane *lane, struct shim_shadow *side, char *room,
                         const void **out_counts, const void **out_addresses)
{
    MPI_Count *counts = (MPI_Count *)room;
    MPI_Aint *addresses = (MPI_Aint *)(counts + side->block_count);
    char *next = room + list_bytes(side);

    if (!is_used(side))
        return (void *)side->side.address;
    for (int index = 0; index < side->block_count; index++) {
        counts[index] = shim_side_count(&side->side, index);
        addresses[index] = side->is_split ? 0 : shim_side_displacement(&side->side, index);
        if (side->is_split && counts[index] > 0) {
            struct shim_shadow part = shadow_of_block(side, index);

            addresses[index] = (MPI_Aint)((uintptr_t)fill(lane, &part, next) - (uintptr_t)room);
            next += room_bytes(&part);
        }
    }
    *out_counts = counts;
    *out_addresses = addresses;
    return side->is_split ? room : fill(lane, side, next);
}

static int fill_both(struct shim_shadows *shadows)
{
    struct shim_shadow *send = &shadows->send, *recv = &shadows->recv;
    struct shim_args *args = &shadows->args;
    bool is_listed = send->is_split || recv->is_split;
    size_t (*bytes_of)(const struct shim_shadow *) = is_listed ? listed_room_bytes : room_bytes;
    size_t send_bytes = bytes_of(send);
    char *room;
    int status = gpu_stream_wait(NULL);

    if (status == CORE_OK)
        status = gpu_lane_staging(shadows->lane, send_bytes + bytes_of(recv), &room);
    if (status != CORE_OK)
        return status;
    if (is_listed) {
        args->is_large = true;
        args->send =
            fill_listed(shadows->lane, send, room, &args->send_counts, &args->send_addresses);
        args->recv =
            fill_listed(shadows->lane, recv, room + send_bytes, &args->counts, &args->addresses);
        args->send_displacements = args->send_addresses;
        args->displacements = args->addresses;
    } else {
        args->send = fill(shadows->lane, send, room);
        args->recv = fill(shadows->lane, recv, room + send_bytes);
    }
    return gpu_lane_wait(shadows->lane);
}

int shim_shadows_refill(struct shim_shadows *shadows)
{
    gpu_lane_enter(shadows->lane);

    int status = fill_both(shadows);
    gpu_lane_leave(shadows->lane);
    return status;
}

int shim_shadows_open(const struct shim_comm *comm, const struct shim_args *args,
                      struct shim_shadows *out_shadows)
{
    struct shim_shadow *send = &out_shadows->send, *recv = &out_shadows->recv;
    struct gpu_memory memory;

    *out_shadows = (struct shim_shadows){.args = *args};
    find_roles(comm, out_shadows);
    measure(send);
    measure(recv);

    const void *sent = locate(send), *received = locate(recv);
    if (!sent && !received)
        return CORE_OK;
    gpu_memory_find(received ? received : sent, &memory);

    int status = gpu_lane_take(&memory, &out_shadows->lane);
    if (status != CORE_OK)
        return status;
    if ((status = shim_shadows_refill(out_shadows)) != CORE_OK)
        gpu_lane_give_back(out_shadows->lane);
    return status;
}

/* Each list takes a word for each block. */
static const void *copy_list(const void *list, size_t item_bytes, int count, uint64_t **room)
{
    *room += count;
    return list ? memcpy(*room - count, list, (size_t)count * item_bytes) : NULL;
}

static void copy_lists(struct shim_shadow *shadow, uint64_t **room)
{
    struct shim_side *side = &shadow->side;
    int count = is_used(shadow) && side->blocks >= CORE_BLOCKS_UNEVEN ? shadow->block_count : 0;

    side->counts = copy_list(side->counts, side->has_wide_counts ? sizeof(MPI_Count) : sizeof(int),
                             count, room);
    side->displacements =
        copy_list(side->displacements,
                  side->has_wide_displacements ? sizeof(MPI_Aint) : sizeof(int), count, room);
    side->types = copy_list(side->types, sizeof(MPI_Datatype), count, room);
}

struct shim_shadows *shim_shadows_outlive(const struct shim_shadows *shadows)
{
    size_t blocks = (size_t)shadows->send.block_count + (size_t)shadows->recv.block_count;
    struct shim_shadows *copy = shim_allocate(sizeof *copy + 3 * blocks * sizeof(uint64_t));
    uint64_t *room = (uint64_t *)(copy + 1);

    *copy = *shadows;
    copy_lists(&copy->send, &room);
    copy_lists(&copy->recv, &room);
    return copy;
}

/* Runs of one length at one distance, which go to the GPU as a single copy. */
struct rows {
    size_t start, bytes, pitch_bytes, count;
};

static void copy_rows(struct gpu_lane *lane, const struct shim_shadow *recv, struct rows rows)
{
    gpu_lane_copy_rows(lane, (char *)device_data(recv) + rows.start, recv->copy + rows.start,
                       rows.bytes, rows.count > 1 ? rows.pitch_bytes : rows.bytes, rows.count);
}

/* A zero follows the marks. */
static void copy_marked(struct gpu_lane *lane, const struct shim_shadow *recv, const char *marks)
{
    const char *end = marks + recv->bytes, *run = marks;
    struct rows rows = {0};

    while ((run = memchr(run, 1, (size_t)(end - run)))) {
        size_t start = (size_t)(run - marks), bytes = strlen(run);

        if (rows.count == 1)
            rows.pitch_bytes = start - rows.start;
        if (bytes != rows.bytes || start != rows.start + rows.count * rows.pitch_bytes) {
            copy_rows(lane, recv, rows);
            rows = (struct rows){start, bytes, 0, 0};
        }
        rows.count++;
        run += bytes;
    }
    copy_rows(lane, recv, rows);
}

/* MPI itself shows which bytes are data, by unpacking ones over zeros. */
static void mark(const struct shim_shadow *recv, struct block block, char *marks)
{
    size_t bytes = (size_t)(block.count * block.shape.bytes);
    char *ones = memset(shim_allocate(bytes), 1, bytes);

    shim_unpack(ones, (void *)((MPI_Aint)marks - recv->lower + block.offset), block.count,
                block.type, (struct shim_layout){.element_bytes = (size_t)block.shape.bytes});
    free(ones);
}

static void drain(const struct shim_shadows *shadows, const struct shim_shadow *recv)
{
    struct shim_side side = recv->side;
    char *marks = NULL;

    if (core_coll_reduces(shadows->args.coll))
        side.count = shadows->result_count;
    for (int index = 0; index < recv->block_count; index++) {
        struct block block = block_at(&side, index);
        MPI_Aint at = block.offset + block.shape.true_lower - recv->lower;

        if (block.count == 0)
            continue;
        if (block.shape.bytes == block.shape.true_extent &&
            block.shape.bytes == block.shape.extent) {
            gpu_lane_copy(shadows->lane, (char *)device_data(recv) + at, recv->copy + at,
                          (size_t)(block.count * block.shape.bytes));
            continue;
        }
        if (!marks)
            marks = memset(shim_allocate(recv->bytes + 1), 0, recv->bytes + 1);
        mark(recv, block, marks);
    }
    if (marks)
        copy_marked(shadows->lane, recv, marks);
    free(marks);
}

static void drain_blocks(const struct shim_shadows *shadows)
{
    struct shim_side copies = shim_recv_side(&shadows->args);

    for (int index = 0; index < shadows->recv.block_count; index++) {
        struct shim_shadow part = shadow_of_block(&shadows->recv, index);

        part.copy = (char *)(shim_side_address(&copies, index, 1) + (uintptr_t)part.lower);
        if (part.is_device)
            drain(shadows, &part);
    }
}

int shim_shadows_keep(struct shim_shadows *shadows)
{
    if (!shadows->recv.is_device || !shadows->recv.is_written)
        return CORE_OK;
    gpu_lane_enter(shadows->lane);
    if (shadows->recv.is_split)
        drain_blocks(shadows);
    else
        drain(shadows, &shadows->recv);

    int status = gpu_lane_wait(shadows->lane);
    gpu_lane_leave(shadows->lane);
    return status;
}

int shim_shadows_close(struct shim_shadows *shadows, bool keep)
{
    int status = keep ? shim_shadows_keep(shadows) : CORE_OK;

    gpu_lane_give_back(shadows->lane);
    return status;
}
