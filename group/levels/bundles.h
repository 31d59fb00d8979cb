/*
 * An all-to-all of small blocks, with one message from each host to each other. A host's ranks
 * share the other hosts out among them, as their agents. Blocks go up to the agent, across, and
 * down from the far host's agent, so all of a host's ranks must take part, or none.
 */
#pragma once

#include "group/levels/stages.h"

/* The largest block that a bundle takes. */
size_t group_levels_bundle_limit(const struct levels *self);

/*
 * `call` has a block and a room for every other rank, or is NULL to carry only the news and the
 * ledger's lengths. `done` has a place for each rank. It is left as it was for the blocks that
 * must still go directly: those of this host, large ones, and those of a host that takes no part.
 * In an Alltoall such a host is dissent. With dissent no room is written, and only the blocks of
 * such hosts are left.
 */
int group_levels_bundle(struct levels *self, struct levels_round *round,
                        const struct core_call *call, uint8_t *done);

/* In place of that, and keeps this rank's whole host from sending bundles. It waits for no other
 * host. All ranks of this one then have dissent, unless all abstain with the same lengths. */
int group_levels_abstain(struct levels *self);
