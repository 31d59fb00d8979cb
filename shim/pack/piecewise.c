/*
 * A side of the call that is one run of bytes, wherever it starts, goes to any engine as it is. An
 * engine that `packs_in_chunks` takes other sides a chunk at a time: each is packed while the peers
 * unpack the last, and never leaves the cache.
 */
#include "shim/pack/piecewise.h"

#include "shim/describe/span.h"
#include "shm/copy.h"

/* One of the call's buffers. */
struct side {
    uintptr_t address;
    struct shim_layout layout;
    MPI_Count count; /* of a block */
    int blocks;
    const struct shim_args *uneven; /* for a result whose blocks it lists */
};

struct mover {
    struct core_mover base;
    struct side input, output;
    size_t result_bytes;
};

static struct shim_stretch block_of(const struct side *side, int block)
{
    if (side->uneven)
        return shim_block_of(side->uneven, block);
    return (struct shim_stretch){side->blocks > 1 ? block * side->count : 0, side->count};
}

static struct shim_pattern block_pattern(const struct side *side, int block)
{
    struct shim_stretch stretch = block_of(side, block);
    struct shim_pattern pattern = shim_layout_pattern(side->layout, stretch.count);

    pattern.offset += stretch.first * side->layout.decoded->extent;
    return pattern;
}

static void take(const struct core_mover *base, int block, size_t at, void *out, size_t bytes)
{
    const struct side *side = &((const struct mover *)base)->input;
    struct shim_pattern pattern = block_pattern(side, block);

    shim_pattern_pack(&pattern, side->address, at, out, bytes);
}

static void put(const struct core_mover *base, int block, size_t at, const void *in, size_t bytes)
{
    const struct mover *mover = (const struct mover *)base;
    struct shim_pattern pattern = block_pattern(&mover->output, block);
    uintptr_t address = mover->output.address;

    if (shim_pattern_is_run(&pattern))
        shm_copy_result((char *)(address + (uintptr_t)pattern.offset + at), in, bytes,
                        mover->result_bytes);
    else
        shim_pattern_unpack(&pattern, address, at, in, bytes);
}

/* From the first byte of data to past the last. */
struct range {
    uintptr_t start, end;
};

static struct range range_of(const struct side *side)
{
    const struct shim_decoded *decoded = side->layout.decoded;
    MPI_Aint extent = decoded ? decoded->extent : (MPI_Aint)side->layout.element_bytes;
    uintptr_t lower = side->address + (uintptr_t)(decoded ? decoded->true_lower : 0);
    size_t true_extent = (size_t)(decoded ? decoded->true_extent : extent);
    struct shim_span span = SHIM_SPAN_EMPTY;

    for (int block = 0; block < side->blocks; block++)
        shim_span_cover(&span, block_of(side, block), extent);
    if (span.low > span.high)
        return (struct range){0};
    return (struct range){lower + (uintptr_t)span.low, lower + (uintptr_t)span.high + true_extent};
}

static bool may_overlap(const struct side *a, const struct side *b)
{
    struct range first = range_of(a), second = range_of(b);

    return first.start < second.end && second.start < first.end;
}

static bool is_known(const struct side *side)
{
    return side->layout.dense || side->layout.decoded;
}

/* The side's bytes if an engine can use them as they are, or else NULL. */
static char *run_of(const struct side *side)
{
    if (side->layout.dense)
        return (char *)side->address;

    struct shim_pattern whole = shim_layout_pattern(side->layout, side->count * side->blocks);
    return side->uneven || !shim_pattern_is_run(&whole)
               ? NULL
               : (char *)(side->address + (uintptr_t)whole.offset);
}

bool shim_run_piecewise(struct shim_comm *comm, const struct shim_args *args,
                        const struct shim_call *described, int *out_status)
{
    struct group *group = &comm->group;
    struct core_call call = described->call;
    struct mover mover = {.base.is_in_place = !shim_args_send(args), .result_bytes = call.bytes};

    mover.input = mover.output =
        (struct side){(uintptr_t)args->recv, described->recv, args->count,
                      core_coll_receives_blocks(call.coll) ? group->size : 1,
                      core_coll_is_displaced(call.coll) ? args : NULL};
    if (!mover.base.is_in_place)
        mover.input = (struct side){(uintptr_t)args->send, described->send, args->send_count,
                                    core_coll_sends_blocks(call.coll) ? group->size : 1, NULL};
    if (!is_known(&mover.input) || !is_known(&mover.output) ||
        (!mover.base.is_in_place && may_overlap(&mover.input, &mover.output)))
        return false;

    call.send = run_of(&mover.input);
    call.recv = run_of(&mover.output);
    if (call.send && mover.base.is_in_place && core_coll_gathers(call.coll))
        call.send = (char *)call.recv + core_call_block(&call, group->rank).offset_bytes;

    mover.base.take = call.send ? NULL : take;
    mover.base.put = call.recv ? NULL : put;
    call.mover = call.send && call.recv ? NULL : &mover.base;
    if (call.mover && !group_packs_in_chunks(group, call.coll))
        return false;
    *out_status = group_run(group, &call);
    return true;
}
