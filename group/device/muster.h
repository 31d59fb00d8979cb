/*
 * A vote makes all ranks wait, which a call with edges may do only where it would anyway. So notes
 * first go along the call's own edges, and find out whether that is so:
 *
 *   a scatter   if the root has a large block on a GPU for every other rank
 *   a gather    if every other rank has one for the root, which answers those that have
 *   any other   if every rank has a block and a room for every other
 *
 * A rank that does not hear from all knows from its own edges that the answer is no.
 */
#pragma once

#include "group/device/team.h"

/* Collective, in a group with an engine. If `out_all_wait`, which is equal on all ranks, so is
 * `flags`: it has become the union of the senders'. */
int group_muster(struct group *group, const struct core_call *call, uint32_t *flags,
                 bool *out_all_wait);
