#include "group/lengths.h"

#include <stdlib.h>

static int combine(struct group *group, enum core_op op, uint64_t *words, size_t count)
{
    size_t bytes = count * sizeof *words;

    if (group->engine)
        return group_run_bare(
            group, &(struct core_call){.coll = CORE_ALLREDUCE,
                                       .send = words,
                                       .recv = words,
                                       .bytes = bytes,
                                       .reduction = core_reduction_find(CORE_UINT64, op)});

    if (op == CORE_BOR && group->coord->ops->unite)
        return group->coord->ops->unite(group->coord, words, count);

    uint64_t *all = malloc((size_t)group->size * bytes);
    if (!all)
        return core_fail(CORE_ERR_MEMORY, "out of memory in a vote of %d ranks", group->size);

    int status = group->coord->ops->allgather(group->coord, words, all, bytes);
    memset(words, 0, bytes);
    for (size_t i = 0; i < (size_t)group->size * count && status == CORE_OK; i++)
        words[i % count] = op == CORE_BOR ? words[i % count] | all[i] : words[i % count] ^ all[i];
    free(all);
    return status;
}

int group_or(struct group *group, uint64_t *words, size_t count)
{
    return combine(group, CORE_BOR, words, count);
}

int group_xor(struct group *group, uint64_t *word)
{
    return combine(group, CORE_BXOR, word, 1);
}

int group_agree_length(struct group *group, const struct core_call *call, uint32_t *flags,
                       size_t *out_bytes)
{
    uint64_t digest = core_ledger_digest_lengths(call, group->size);
    uint64_t words[] = {*flags, call->bytes, digest, ~digest};
    int status;

    if (core_coll_is_from_root(call->coll) && group->engine)
        status = group_run_bare(group, &(struct core_call){CORE_BCAST, call->root, words, words,
                                                           .bytes = sizeof words});
    else
        status = group_or(group, words, CORE_LENGTH(words));
    *flags = (uint32_t)words[0];
    *out_bytes = words[2] == ~words[3] ? words[1] : 0;
    return status;
}

/* In a Gather the senders cannot wait, so each goes by its own length, and the root follows them.
 */
static int follow_senders(struct group *group, const struct core_call *call, bool *is_stock)
{
    enum { SOME_TO_STOCK = 1, SOME_TO_US = 2 };
    bool is_root = group->rank == call->root;
    uint64_t ways = is_root ? 0 : *is_stock ? SOME_TO_STOCK : SOME_TO_US;
    int status = group_run_bare(
        group, &(struct core_call){CORE_REDUCE, call->root, &ways, is_root ? &ways : NULL,
                                   .bytes = sizeof ways,
                                   .reduction = core_reduction_find(CORE_UINT64, CORE_BOR)});

    *is_stock = status == CORE_OK && ways == SOME_TO_STOCK;
    if (status == CORE_OK && ways == (SOME_TO_STOCK | SOME_TO_US))
        return core_fail(CORE_ERR_ARGUMENT,
                         "ranks disagree: they send %s blocks of different sizes, which lie on "
                         "both sides of a limit in "
                         "PGSHIM_ROUTES; make its rule go from 0 to *",
                         core_coll_mpi_names[call->coll]);
    return CORE_OK;
}

/* After a failure of the engine, the call goes there, and it gives its cause again. */
int group_route_by_table(struct group *group, const struct core_call *call,
                         struct core_route *out_route)
{
    size_t bytes = call->bytes;
    bool needs_length = group_table_needs_length(group, call->coll),
         is_to_root = core_coll_is_to_root(call->coll);
    bool has_length =
        !needs_length || is_to_root ||
        (group_agree_length(group, call, &(uint32_t){0}, &bytes) == CORE_OK && bytes > 0);
    bool is_stock = has_length && group_routes_say_stock(group->rules, call->coll, bytes);
    int status = needs_length && is_to_root ? follow_senders(group, call, &is_stock) : CORE_OK;

    *out_route = is_stock ? core_route_stock(CORE_REASON_TABLE) : group->slots[call->coll].route;
    return status;
}

int group_agree_foreign(struct group *group, enum core_coll coll, int root)
{
    uint64_t word = 0;

    if (!group_must_agree_foreign(group, coll))
        return CORE_OK;
    if (!core_coll_is_to_root(coll))
        return group_run_bare(group, &(struct core_call){.coll = CORE_BARRIER});
    if ((unsigned)root >= (unsigned)group->size)
        return CORE_OK;
    return group_run_bare(
        group, &(struct core_call){CORE_REDUCE, root, &word, root == group->rank ? &word : NULL,
                                   .bytes = sizeof word,
                                   .reduction = core_reduction_find(CORE_UINT64, CORE_BOR)});
}

int group_dissent(struct group *group, enum core_coll coll)
{
    char nothing;

    if (!group->ledger)
        return CORE_ERR_LENGTHS;
    group->ledger->news |= CORE_NEWS_DISSENT;
    return group_run_bare(group,
                          &(struct core_call){.coll = coll, .send = &nothing, .recv = &nothing});
}

int group_resolve_dissent(struct group *group, size_t sent_bytes, size_t *out_sent_bytes)
{
    if (group->ledger) {
        group->ledger->news &= ~(unsigned)CORE_NEWS_DISSENT;
        group->ledger->lengths = 0;
    }
    return group_run_bare(group,
                          &(struct core_call){.coll = CORE_ALLGATHER,
                                              .send = &sent_bytes,
                                              .recv = out_sent_bytes,
                                              .bytes = (size_t)group->size * sizeof sent_bytes,
                                              .block_bytes = sizeof sent_bytes});
}
