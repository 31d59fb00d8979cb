/* Calls with edges in which each block goes its own way: through shared memory, or by the post. */
#include "group/levels/edges.h"

static struct core_edge_list keep_local(const struct group_roster *roster,
                                        struct core_edge_list list, struct core_edge *out)
{
    int count = 0;

    for (int i = 0; i < list.count; i++) {
        if (roster->host_of[list.items[i].peer] != roster->host)
            continue;
        out[count] = list.items[i];
        out[count++].peer = group_roster_local_of(roster, list.items[i].peer);
    }
    return (struct core_edge_list){out, count};
}

int group_levels_local_edges(struct levels *self, struct levels_round *round,
                             const struct core_call *call)
{
    const struct group_roster *roster = self->roster;
    struct core_edges edges = *call->edges;
    struct core_call local = *call;

    if (core_coll_has_root(call->coll) && roster->host_of[call->root] != self->host)
        return CORE_OK;

    struct core_scratch scratch;
    size_t most = core_coll_has_neighbours(call->coll)
                      ? (size_t)edges.sends.count + (size_t)edges.recvs.count
                      : 2 * (size_t)roster->local_count;
    struct core_edge *items =
        (void *)core_scratch_take(&scratch, CORE_SCRATCH_LOCAL_EDGES, most * sizeof *items);

    if (!items)
        return CORE_ERR_MEMORY;
    edges.sends = keep_local(roster, edges.sends, items);
    edges.recvs = keep_local(roster, edges.recvs, items + edges.sends.count);
    local.edges = &edges;
    if (core_coll_has_root(call->coll))
        local.root = group_roster_local_of(roster, call->root);

    int status = core_engine_run(self->inside, &local);

    core_scratch_give_back(&scratch);
    if (status != CORE_ERR_TRUNCATED)
        return status;
    round->misfit = status;
    return CORE_OK;
}

int group_levels_all_edges(struct levels *self, struct levels_round *round,
                           const struct core_call *call)
{
    int status = levels_round_start(round, (struct levels_job){.call = call});

    if (status == CORE_OK)
        status = group_levels_local_edges(self, round, call);
    return status == CORE_OK ? levels_round_finish(round) : status;
}

int group_levels_direct(struct levels *self, struct levels_round *round)
{
    return group_levels_all_edges(self, round, self->call);
}
