/*
 * The blocks of a host buffer, packed back to back, for a call that only moves data. Many of MPI's
 * algorithms allocate the span of a type, which fails if its pieces are terabytes apart.
 */
#pragma once

#include "shim/describe/side.h"

struct shim_dense;

/* `out_side` describes the packed blocks, and its `type` is the caller's to free unless they have a
 * list of types. NULL if its counts cannot. The program's types must outlast the result; free it.
 */
struct shim_dense *shim_dense_make(const struct shim_side *side, int block_count,
                                   struct shim_side *out_side) PER_ABI(shim_dense_make);

void shim_dense_copy(const struct shim_dense *dense, bool packs) PER_ABI(shim_dense_copy);
