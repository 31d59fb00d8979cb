/*
 * A vote makes all ranks wait, which a call with edges may do only where it would anyway. So notes
 * first go along the call's own edges, and find out whether that is so:
 *
 *   a scatter   if the root has a large block on a GPU for every other rank
 *   a gather    if every other rank has one for the root, which answers those that have
 *   any other   if every rank has a block and a room for every other
 *
 * A rank that does not hear from all knows from its own edges that the answer is no.
 *
 * The notes are not free: a rank that both sends and receives now sends its blocks only once its
 * own senders have come, and a rank that runs ahead fills its room sooner.
 */
#pragma once

#include "group/device/team.h"

/* So a program without GPUs has no musters. Where a third rank could be held up, only an all-to-all
 * has them, and only in a program that is known to pass device buffers. */
static inline bool group_may_muster(const struct group *group, enum core_coll coll)
{
    unsigned facts = group->options->engine == CORE_CHOICE_NCCL ? GROUP_FACTS : group->gpu.facts;

    if (!group_has_edges(group))
        return false;
    if (core_coll_has_root(coll) || group->size == 2)
        return facts & GROUP_WORKS_ON_GPU;
    return facts & GROUP_PASSES_DEVICE && !core_coll_has_neighbours(coll);
}

/* Collective. If `out_all_wait`, which is equal on all ranks, so is
 * `flags`: it has become the union of the senders'. */
int group_muster(struct group *group, const struct core_call *call, uint32_t *flags,
                 bool *out_all_wait);
