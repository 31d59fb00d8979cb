/*
 * The order of small reductions and barriers. At each level a rank combines the values of a few
 * sibling subtrees, which their first ranks publish. Every rank does so itself, so that no result
 * has to travel back down. Siblings share the narrowest domain possible: L3, NUMA node, socket.
 */
#pragma once

#include "core/coord.h"
#include "core/place.h"

enum {
    SHM_MAX_RANKS = 1024,
    SHM_RADIX = 8,
    SHM_MAX_LEVELS = 16, /* for each domain and the host, log8 of SHM_MAX_RANKS, rounded up */
};

struct shm_level {
    int count;
    int own; /* which of the subtrees holds this rank */
    int firsts[SHM_RADIX];
};

/* A rank's subtree's value is its own, combined with its children's subtrees' in their order. */
struct shm_node {
    int16_t parent, depth;             /* at which it joins its parent; rank 0 never does */
    int16_t first_child, next_sibling; /* 0 if there is none */
};

struct shm_tree {
    int level_count;        /* equal on all ranks */
    int most_reads;         /* of peers' values, by any rank on its way up; equal on all ranks */
    struct shm_node *nodes; /* of each rank */
    struct shm_level levels[SHM_MAX_LEVELS];
};

/* `places` is indexed by the team's members. `nodes` has room for each rank's. */
void shm_tree_build(const struct core_team *team, const struct core_place *places,
                    struct shm_node *nodes, struct shm_tree *out_tree);

/* The first rank of the subtree that holds `rank`, as the level at `depth` begins. */
int shm_tree_first(const struct shm_tree *tree, int depth, int rank);

/* Whether `reader` combines, at that level, the value that `writer` publishes there. */
bool shm_tree_hears(const struct shm_tree *tree, int depth, int reader, int writer);
