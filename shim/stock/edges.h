/* A `_c` call with edges, on an MPI that lacks it. Each rank narrows its own lists. */
#pragma once

#include "shim/args.h"

/* `args` is a copy of `large` that is not `is_large`. Gives MPI's code. */
int shim_stock_narrow_edges(const struct shim_args *large, struct shim_args args)
    PER_ABI(shim_stock_narrow_edges);
