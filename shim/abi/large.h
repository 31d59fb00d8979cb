/* MPI 4's large-count (`_c`) forms. */
#pragma once

#include "shim/describe/args.h"
#include "shim/names/entry.h"

/* The function for the entry; NULL if it is not one of these. */
shim_function *shim_large_adapter(enum shim_entry entry) PER_ABI(shim_large_adapter);

/* Makes a large-count call through the functions of MPI 3. */
int shim_stock_narrowed(const struct shim_args *args) PER_ABI(shim_stock_narrowed);
