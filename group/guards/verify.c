#include "group/guards/verify.h"

#include "group/guards/digests.h"
#include "group/guards/serial.h"

#include <stdlib.h>
#include <string.h>

enum { ROUND_BYTES = 4 * 1024 * 1024 };

/* The same stretch of every rank's input. */
struct round {
    const struct group *group;
    const struct core_call *call;
    const char *inputs;
    size_t offset, bytes;
};

static size_t input_bytes(const struct core_call *call, int rank)
{
    if (core_coll_gathers(call->coll))
        return core_call_block(call, rank).bytes;
    return core_call_sends(call, rank) ? call->bytes : 0;
}

/* The part of a rank's input that goes into this rank's result. */
static struct core_block part_for_us(const struct round *round, int from)
{
    const struct core_call *call = round->call;

    if (!core_call_receives(call, round->group->rank))
        return (struct core_block){0, 0};
    if (core_coll_sends_blocks(call->coll))
        return core_call_block(call, round->group->rank);
    return (struct core_block){0, input_bytes(call, from)};
}

/* Where this round and that part overlap, counted from the start of the part. */
struct overlap {
    size_t start, end;
    const char *input; /* at `start` */
};

static struct overlap overlap_with(const struct round *round, int from)
{
    struct core_block part = part_for_us(round, from);
    size_t first = (size_t)part.offset_bytes, start = core_max(first, round->offset);
    size_t end = core_min(first + part.bytes, round->offset + round->bytes);

    if (start >= end)
        return (struct overlap){0, 0, round->inputs};
    return (struct overlap){start - first, end - first,
                            round->inputs + (size_t)from * round->bytes + (start - round->offset)};
}

static int check_reduced(const struct round *round)
{
    const struct core_call *call = round->call;
    struct overlap part = overlap_with(round, 0);

    return group_serial_check_all(
        call->reduction, call->recv, part.input, round->bytes,
        core_coll_operands(call->coll, round->group->rank, round->group->size), part.start,
        part.end);
}

static int check_moved(const struct round *round, int from)
{
    const struct core_call *call = round->call;
    struct overlap part = overlap_with(round, from);
    ptrdiff_t offset =
        core_coll_receives_blocks(call->coll) ? core_call_block(call, from).offset_bytes : 0;

    return part.start == part.end
               ? CORE_OK
               : group_serial_check_moved((const char *)call->recv + offset, part.input, from,
                                          part.start, part.end);
}

static int check(const struct round *round)
{
    int status = CORE_OK;

    if (round->call->reduction)
        return check_reduced(round);
    for (int from = 0; status == CORE_OK && from < round->group->size; from++)
        status = check_moved(round, from);
    return status;
}

/* `input` has `longest` bytes on every rank. */
static int gather_and_check(struct group *group, const struct core_call *call, const char *input,
                            size_t longest)
{
    size_t ranks = (size_t)group->size, unit = call->reduction ? call->reduction->element_bytes : 1;
    size_t step = core_min(longest, core_max(ROUND_BYTES / ranks / unit, 1) * unit);
    char *inputs = malloc(step * ranks);
    int status = inputs ? CORE_OK : core_fail(CORE_ERR_MEMORY, "out of memory for the check");

    for (size_t offset = 0; status == CORE_OK && offset < longest; offset += step) {
        struct round round = {group, call, inputs, offset, core_min(step, longest - offset)};

        status = group->coord->ops->allgather(group->coord, input + offset, inputs, round.bytes);
        if (status == CORE_OK)
            status = check(&round);
    }
    free(inputs);
    return status;
}

int group_verify(struct group *group, const struct core_call *call,
                 int (*run)(struct group *group, const struct core_call *call))
{
    if (call->edges)
        return group_verify_edges(group, call, run);

    size_t longest = 0, own_bytes = input_bytes(call, group->rank);
    for (int rank = 0; rank < group->size; rank++)
        longest = core_max(longest, input_bytes(call, rank));
    if (longest == 0)
        return run(group, call);
    /* A copy, since the call may overwrite its input. */
    char *input = calloc(1, longest);

    if (!input)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a copy of %zu bytes", longest);
    if (own_bytes > 0)
        memcpy(input, call->send, own_bytes);

    int status = run(group, call);
    if (status == CORE_OK)
        status = gather_and_check(group, call, input, longest);
    free(input);
    return status;
}
