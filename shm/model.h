/* A model of the two ways to reduce, which sets the size at which the engine changes between them.
 */
#pragma once

#include "shm/tree.h"

/* On the critical path of one Allreduce. */
struct shm_cost {
    size_t waits; /* misses that must follow one another: for a flag, then for its payload */
    size_t lines; /* that the busiest rank moves to or from other cores */
};

struct shm_cost shm_cost_of_tree(const struct shm_tree *tree, size_t bytes);
struct shm_cost shm_cost_of_slices(int size, size_t bytes);

/* The largest reduction for which the tree is the cheaper. Equal on all ranks. */
size_t shm_model_tree_max_bytes(const struct shm_tree *tree, int size);
