#include "group/guards/ordered.h"

#include "core/scratch.h"
#include "group/guards/verify.h"

#include <string.h>

enum {
    ROUND_BYTES = 512 * 1024, /* what a rank takes in before it reduces, so that it is in cache */
    LEAST_SLICE_BYTES = 1024, /* below this a second exchange costs more than it saves */
};

struct ordered {
    struct group *group;
    const struct core_call *call;
    size_t ranks, slice_bytes; /* the most that one rank gives another in a round */
    char *slices;              /* room for one from each rank */
    struct core_block mine;    /* the part of the result that this rank wants */
};

static struct core_block wanted_by(const struct core_call *call, int rank)
{
    if (core_coll_scatters(call->coll))
        return core_call_block(call, rank);
    return (struct core_block){0, core_call_receives(call, rank) ? call->bytes : 0};
}

static bool has_engine(const struct ordered *self)
{
    return !group_runs_on(self->group, self->call->coll, CORE_ENGINE_ORDERED);
}

static int run_step(const struct ordered *self, const struct core_call *step)
{
    return self->call->reduction->runs_apart ? group_verify_move(self->group, step)
                                             : group_run_bare(self->group, step);
}

static int move(const struct ordered *self, enum core_coll coll, const void *send, void *recv,
                size_t block_bytes)
{
    struct core_coord *coord = self->group->coord;
    struct core_call call = {.coll = coll,
                             .send = send,
                             .recv = recv,
                             .bytes = block_bytes * self->ranks,
                             .block_bytes = block_bytes};

    if (!has_engine(self))
        return coord->ops->allgather(coord, send, recv, block_bytes);
    return run_step(self, &call);
}

static bool needs(const struct ordered *self, int reader, int writer)
{
    return core_call_receives(self->call, reader) &&
           writer < core_coll_operands(self->call->coll, reader, self->group->size);
}

/* Fills the slices that this rank needs. If it can, it waits for no other rank. */
static int gather(const struct ordered *self, const void *send, size_t bytes)
{
    if (core_coll_shares_news(self->call->coll) || !has_engine(self) ||
        !self->group->engine->ops->offers[CORE_ALLTOALLV].run)
        return move(self, CORE_ALLGATHER, send, self->slices, bytes);

    struct core_scratch scratch;
    struct core_edge *sends =
        (void *)core_scratch_take(&scratch, CORE_SCRATCH_EDGES, 2 * self->ranks * sizeof *sends);

    if (!sends)
        return CORE_ERR_MEMORY;
    struct core_edge *recvs = sends + self->ranks;
    struct core_edges edges = {{sends, 0}, {recvs, 0}, true, true};

    for (int peer = 0; peer < self->group->size; peer++) {
        if (needs(self, peer, self->group->rank))
            sends[edges.sends.count++] = (struct core_edge){peer, 0, 0, bytes};
        if (needs(self, self->group->rank, peer))
            recvs[edges.recvs.count++] =
                (struct core_edge){peer, 0, peer * (ptrdiff_t)bytes, bytes};
    }
    int status = run_step(
        self, &(struct core_call){
                  .coll = CORE_ALLTOALLV, .send = send, .recv = self->slices, .edges = &edges});

    core_scratch_give_back(&scratch);
    return status;
}

/* The one place that computes. `out` may be `first`. */
static void fold(const struct ordered *self, void *out, const char *first, size_t stride_bytes,
                 size_t bytes)
{
    const void *left = first;
    size_t ranks =
        (size_t)core_coll_operands(self->call->coll, self->group->rank, self->group->size);

    if (ranks == 1)
        memmove(out, first, bytes);
    for (size_t rank = 1; rank < ranks; rank++, left = out)
        core_reduce(self->call->reduction, out, left, first + rank * stride_bytes, bytes);
}

/* Every rank sees all input from `offset` on. In place, a round's result only ever lands on input
 * that has been sent. */
static int by_gathering(const struct ordered *self, size_t offset)
{
    const struct core_call *call = self->call;
    size_t own_start = (size_t)self->mine.offset_bytes, own_end = own_start + self->mine.bytes;

    for (; offset < call->bytes; offset += self->slice_bytes) {
        size_t bytes = core_min(self->slice_bytes, call->bytes - offset);
        size_t start = core_max(offset, own_start), end = core_min(offset + bytes, own_end);
        int status = gather(self, (const char *)call->send + offset, bytes);

        if (status != CORE_OK)
            return status;
        if (start < end)
            fold(self, (char *)call->recv + (start - own_start), self->slices + (start - offset),
                 bytes, end - start);
    }
    return CORE_OK;
}

/* Allreduce and Reduce: each rank reduces one slice of a round, and all gather the results. */
static int by_slicing(const struct ordered *self)
{
    const struct core_call *call = self->call;
    size_t element_bytes = call->reduction->element_bytes, offset = 0;

    for (;;) {
        size_t share = (call->bytes - offset) / self->ranks / element_bytes * element_bytes;
        size_t bytes = core_min(self->slice_bytes, share);
        char *results = self->mine.bytes ? (char *)call->recv + offset : self->slices;
        char *own = results + (size_t)self->group->rank * bytes;

        if (bytes < core_min(LEAST_SLICE_BYTES, self->slice_bytes))
            return by_gathering(self, offset);
        int status =
            move(self, CORE_ALLTOALL, (const char *)call->send + offset, self->slices, bytes);

        if (status != CORE_OK)
            return status;
        fold(self, self->mine.bytes ? own : self->slices, self->slices, bytes, bytes);
        if (!self->mine.bytes)
            memmove(own, self->slices, bytes);
        if ((status = move(self, CORE_ALLGATHER, own, results, bytes)) != CORE_OK)
            return status;
        offset += bytes * self->ranks;
    }
}

/* Reduce_scatter: each rank gets the same slice of its block from everyone. */
static int by_scattering(const struct ordered *self)
{
    const struct core_call *call = self->call;
    size_t longest = 0;

    for (int rank = 0; rank < self->group->size; rank++)
        longest = core_max(longest, core_call_block(call, rank).bytes);
    for (size_t offset = 0; offset < longest; offset += self->slice_bytes) {
        size_t bytes = core_min(self->slice_bytes, longest - offset);

        for (int rank = 0; rank < self->group->size; rank++) {
            struct core_block block = core_call_block(call, rank);

            if (offset < block.bytes)
                memcpy(self->slices + (size_t)rank * bytes,
                       (const char *)call->send + block.offset_bytes + offset,
                       core_piece(block.bytes, offset, bytes));
        }
        int status = move(self, CORE_ALLTOALL, self->slices, self->slices, bytes);

        if (status != CORE_OK)
            return status;
        if (offset < self->mine.bytes)
            fold(self, (char *)call->recv + offset, self->slices, bytes,
                 core_piece(self->mine.bytes, offset, bytes));
    }
    return CORE_OK;
}

static bool is_whole(const struct core_call *call)
{
    return call->reduction->runs_apart && !call->reduction->may_split;
}

static int reduce(const struct ordered *self)
{
    bool can_slice =
        has_engine(self) && !is_whole(self->call) && !core_coll_scans(self->call->coll) &&
        self->call->bytes / self->ranks >= LEAST_SLICE_BYTES &&
        !(core_coll_is_to_root(self->call->coll) && self->call->bytes <= CORE_EAGER_BYTES) &&
        self->group->engine->ops->offers[CORE_ALLTOALL].run;

    if (!can_slice)
        return by_gathering(self, 0);
    return core_coll_scatters(self->call->coll) ? by_scattering(self) : by_slicing(self);
}

int group_ordered_reduce(struct group *group, const struct core_call *call)
{
    size_t ranks = (size_t)group->size, element_bytes = call->reduction->element_bytes;
    size_t slice_bytes =
        is_whole(call) ? call->bytes
                       : core_min(call->bytes,
                                  core_max(ROUND_BYTES / ranks / element_bytes, 1) * element_bytes);
    struct core_scratch scratch;
    struct ordered self = {group,
                           call,
                           ranks,
                           slice_bytes,
                           core_scratch_take(&scratch, CORE_SCRATCH_OPERANDS, slice_bytes * ranks),
                           wanted_by(call, group->rank)};
    int status = self.slices ? reduce(&self) : CORE_ERR_MEMORY;

    core_scratch_give_back(&scratch);
    return status;
}
