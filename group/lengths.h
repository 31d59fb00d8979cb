/* For calls in which ranks may differ in length, or in route (core/ledger.h). */
#pragma once

#include "group/group.h"

/* Collective: every rank gets the OR of all ranks' words. Uses the engine, or else the coordinator.
 */
int group_or(struct group *group, uint64_t *words, size_t count);
int group_xor(struct group *group, uint64_t *word);

/*
 * Collective, for a choice that goes by size. Gives every rank the same `out_bytes`: the call's, or
 * 0 if the ranks differ. `flags` gets the OR of all ranks'. In a Bcast both are the root's, which
 * does not wait, if the group has an engine.
 */
int group_agree_length(struct group *group, const struct core_call *call, uint32_t *flags,
                       size_t *out_bytes);

/* Whether the route table can only be applied once the ranks have done that. */
static inline bool group_table_needs_length(const struct group *group, enum core_coll coll)
{
    return group->rules && core_coll_has_data(coll) && !core_coll_reduces(coll) &&
           group_routes_go_by_size(group->rules, coll);
}

/* Collective: the route in a group that has `rules`. Ranks that differ in length get the engine.
 * A failure means that ranks have gone different ways, and the job must stop. */
int group_route_by_table(struct group *group, const struct core_call *call,
                         struct core_route *out_route);

/* Whether group_agree_foreign has anything to do. In shared memory, a rank that waits for this one
 * reads its history. */
static inline bool group_must_agree_foreign(const struct group *group, enum core_coll coll)
{
    return group->ledger &&
           (core_coll_is_to_root(coll) || !group_runs_on(group, coll, CORE_ENGINE_SHM));
}

/*
 * Collective, before a reduction that only stock MPI can do. Fails if another rank runs it on the
 * engine, which a rank inside stock MPI would never learn. In a Reduce only the root waits.
 */
int group_agree_foreign(struct group *group, enum core_coll coll, int root);

/* Takes the place of an Allgather(v) or Alltoall on a rank that sends more or less than it has room
 * for itself. Ends the call on all ranks with CORE_ERR_LENGTHS. */
int group_dissent(struct group *group, enum core_coll coll);

/* Collective, after CORE_ERR_LENGTHS. Gives the length of the blocks that each rank sends. */
int group_resolve_dissent(struct group *group, size_t sent_bytes, size_t *out_sent_bytes);
