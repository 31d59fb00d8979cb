/* Prepares one planned call that only moves data, with a layout of each rank's own choice on each
 * side, and what every byte should be after it, gaps included. */
#pragma once

#include "tests/mpi/arguments.h"

enum shape { PLAIN, CONTIGUOUS, STRIDED, SPACED, SHIFTED, ROTATED, SHAPE_COUNT };

/* A datatype of `items` elements of the plan's type. Lengths are in such elements. */
struct layout {
    MPI_Datatype handle;
    enum shape shape;
    int items, extent;
};

static inline struct layout layout_of(const struct plan *plan, enum shape shape, int n)
{
    MPI_Datatype base = plan->type->handle, inner;
    struct layout layout = {base, shape, n, n};

    switch (shape) {
    case CONTIGUOUS:
        MPI_Type_contiguous(n, base, &layout.handle);
        break;
    case STRIDED:
        MPI_Type_vector(n, 1, 2, base, &layout.handle);
        layout.extent = 2 * n - 1;
        break;
    case SPACED:
        MPI_Type_contiguous(n, base, &inner);
        layout.extent = n + 1;
        MPI_Type_create_resized(inner, 0, layout.extent * (MPI_Aint)plan->type->extent,
                                &layout.handle);
        MPI_Type_free(&inner);
        break;
    case SHIFTED: /* dense, but it does not start at the buffer's address */
        MPI_Type_indexed(1, &n, (int[]){1}, base, &layout.handle);
        break;
    case ROTATED: /* its size equals its extent, but it is no plain copy */
        MPI_Type_indexed(2, (int[]){1, n - 1}, (int[]){n - 1, 0}, base, &layout.handle);
        break;
    default:
        return (struct layout){base, PLAIN, 1, 1};
    }
    MPI_Type_commit(&layout.handle);
    return layout;
}

/* Any count of the call is a multiple of `unit`. */
static inline struct layout layout_new(const struct plan *plan, int unit, uint64_t *local)
{
    enum shape shape =
        !plan->tame && one_in(local, 3) ? (enum shape)draw(local, SHAPE_COUNT) : PLAIN;

    return layout_of(plan, shape, one_in(local, 2) ? unit : 2 - unit % 2);
}

static inline void call_owns(struct call *call, const struct layout *layout)
{
    if (layout->shape != PLAIN)
        call->types[call->type_count++] = layout->handle;
}

static inline size_t layout_position(const struct layout *layout, size_t index)
{
    size_t items = (size_t)layout->items, within = index % items;

    if (layout->shape == STRIDED)
        within *= 2;
    else if (layout->shape == SHIFTED)
        within++;
    else if (layout->shape == ROTATED)
        within = (within + items - 1) % items;
    return index / items * (size_t)layout->extent + within;
}

/* The bytes from one instance of the layout to the next. */
static inline size_t layout_step(const struct plan *plan, const struct layout *layout)
{
    return (size_t)layout->extent * plan->type->extent;
}

/* Writes the `count` elements that rank `from` sends to rank `to`, at instance `displacement`. */
static inline void write_block(const struct plan *plan, const struct layout *layout, char *data,
                               int displacement, int count, int from, int to)
{
    size_t element = plan->type->extent, bytes = (size_t)count * element;
    uint64_t *words = malloc(bytes + sizeof(*words));
    uint64_t word = mix(plan_data_seed(plan), (uint64_t)from * MAX_RANKS + (uint64_t)to),
             step = word | 1;

    REQUIRE(words);
    for (size_t i = 0; i <= bytes / sizeof(*words); i++, word += step)
        words[i] = word;
    data += (size_t)displacement * layout_step(plan, layout);
    if (layout->shape == PLAIN || layout->shape == CONTIGUOUS)
        memcpy(data, words, bytes);
    else
        for (size_t i = 0; i < (size_t)count; i++)
            memcpy(data + layout_position(layout, i) * element, (char *)words + i * element,
                   element);
    free(words);
}

static inline struct buffer buffer_for(const struct plan *plan, const struct layout *layout,
                                       int instances, uint64_t *local)
{
    return buffer_new(plan, (size_t)instances * layout_step(plan, layout) + plan->type->extent,
                      local);
}

static inline void prepare_bcast(struct call *call)
{
    const struct plan *plan = &call->plan;
    uint64_t local = plan_local_seed(plan);
    struct layout layout = layout_new(plan, plan->count, &local);
    int instances = plan->count / layout.items;
    struct buffer buffer = buffer_for(plan, &layout, instances, &local);

    write_block(plan, &layout, buffer.want, 0, plan->count, plan->root, 0);
    if (rank_in(plan->comm) == plan->root)
        memcpy(buffer.data, buffer.want, buffer.bytes);
    call->recv = buffer;
    call->arguments.recv = (struct given){buffer.data, instances, layout.handle};
    call_owns(call, &layout);
}

/* Places the blocks: back to back, or for Allgatherv perhaps in another order and with gaps.
 * Returns the instances that they span. */
static inline int place_blocks(const struct plan *plan, const int *instances, int *displacements,
                               uint64_t *local)
{
    int size = size_of(plan->comm), end = 0;
    bool loose = plan->coll == ALLGATHERV && !plan->tame && one_in(local, 2);
    int turn = loose ? draw(local, (size_t)size) : 0;

    for (int i = 0; i < size; i++) {
        int rank = loose ? (size - i + turn) % size : i;

        displacements[rank] = end + (loose ? draw(local, 2) : 0);
        end = displacements[rank] + instances[rank];
    }
    return end;
}

/* Allgather, Allgatherv and Alltoall. */
static inline void prepare_exchange(struct call *call)
{
    const struct plan *plan = &call->plan;
    uint64_t local = plan_local_seed(plan);
    int rank = rank_in(plan->comm), size = size_of(plan->comm);
    int counts[MAX_RANKS] = {0}, *instances = call->counts, *at = call->displacements;
    bool personal = plan->coll == ALLTOALL, in_place = plan_in_place(plan, &local);
    bool even = plan_counts(plan, counts) == (size_t)plan->count * (size_t)size;
    struct layout out = layout_new(plan, even ? plan->count : 1, &local);
    struct layout in = layout_new(plan, even ? plan->count : 1, &local);
    int sent = counts[rank] / out.items, blocks = personal ? size : 1;
    struct buffer send = buffer_for(plan, &out, in_place ? 0 : sent * blocks, &local), recv;

    for (int peer = 0; peer < size; peer++)
        instances[peer] = counts[peer] / in.items;
    recv = buffer_for(plan, &in, place_blocks(plan, instances, at, &local), &local);
    for (int peer = 0; peer < size; peer++)
        write_block(plan, &in, recv.want, at[peer], counts[peer], peer, personal ? rank : 0);
    for (int to = 0; to < blocks; to++) {
        if (in_place)
            write_block(plan, &in, recv.data, at[personal ? to : rank], counts[rank], rank, to);
        else
            write_block(plan, &out, send.data, to * sent, counts[rank], rank, to);
    }
    memcpy(send.want, send.data, send.bytes);

    call->send = send;
    call->recv = recv;
    call->arguments.send = in_place ? (struct given){MPI_IN_PLACE, 0, MPI_DATATYPE_NULL}
                                    : (struct given){send.data, sent, out.handle};
    call->arguments.recv = (struct given){recv.data, instances[0], in.handle, instances, at};
    call_owns(call, &out);
    call_owns(call, &in);
}
