/* Hands a call to stock MPI untouched. */
#pragma once

#include "shim/args.h"

/* The MPI's functions. A large one is NULL where it lacks that. */
extern struct shim_stock_functions {
    void *plain, *large;
} shim_stock_functions[CORE_COLL_COUNT] PER_ABI(shim_stock_functions);

/* Fills that. False if the MPI lacks a collective. Thread-safe. */
bool shim_stock_load(void) PER_ABI(shim_stock_load);

/* From now on a tool after us gets the collectives too, as it would without us. */
void shim_stock_use_next(void) PER_ABI(shim_stock_use_next);

#define SHIM_INT_FIELD(field) (SHIM_INT_TYPE(field)) args->field

/* For a call that is not `is_large`. */
CORE_INLINE int shim_stock_plain(const struct shim_args *args)
{
    void *function = shim_stock_functions[args->coll].plain;

    switch (args->coll) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)      \
    case coll:                                                           \
        return ((int (*)(SHIM_EACH(SHIM_INT_TYPE, arguments)))function)( \
            SHIM_EACH(SHIM_INT_FIELD, arguments));
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        __builtin_unreachable();
    }
}

int shim_stock_large(const struct shim_args *args) PER_ABI(shim_stock_large);

CORE_INLINE int shim_stock(const struct shim_args *args)
{
    return args->is_large ? shim_stock_large(SHIM_COPY(args)) : shim_stock_plain(args);
}

/* For a call of our own that gives a request, and is not `is_large`. Fails where the MPI lacks it.
 */
int shim_stock_request(const struct shim_args *args, MPI_Request *out_request)
    PER_ABI(shim_stock_request);
