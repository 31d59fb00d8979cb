/* What it takes to put a `_c` call in terms of int counts. */
#pragma once

#include "shim/stock/stock.h"

#include <limits.h>

#define SHIM_PIECE_COUNT ((MPI_Count)1 << 30)

/* Keeps a negative count negative, for the MPI to reject. */
static inline int shim_clamp(MPI_Count value)
{
    return value < INT_MIN ? INT_MIN : value > INT_MAX ? INT_MAX : (int)value;
}

static inline MPI_Count shim_common_divisor(MPI_Count a, MPI_Count b)
{
    while (b > 0) {
        MPI_Count rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* Memory and types are this thread's until it takes them back. An error handler or a user's op may
 * throw past a call, and then the next one does. */
void *shim_lend(size_t bytes) PER_ABI(shim_lend);
void shim_take_back(void) PER_ABI(shim_take_back);

/* Lends a type that holds `count` elements, `offset_bytes` from its address, and has the extent
 * that they had together. */
MPI_Datatype shim_lend_type(MPI_Count count, MPI_Datatype type, MPI_Aint offset_bytes)
    PER_ABI(shim_lend_type);

/* For a call that cannot be put so. Raises MPI_ERR_COUNT. */
int shim_refuse_large(const struct shim_args *args) PER_ABI(shim_refuse_large);
