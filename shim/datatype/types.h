/* MPI's predefined datatypes and ops, as our elements and reductions. */
#pragma once

#include "core/reduce/reduce.h"
#include "mpi/pmpi.h"

enum { SHIM_TYPE_TABLE_BITS = 8 };

struct shim_type {
    MPI_Datatype handle;
    unsigned bytes; /* 0 marks a free entry */
    /* How many elements in a row are free of holes: pair types have them at the end, or inside. */
    MPI_Count dense_count;
    const struct core_reduction *reductions[CORE_OP_COUNT]; /* NULL where MPI forbids the op */
};

extern struct shim_type shim_types[1 << SHIM_TYPE_TABLE_BITS] PER_ABI(shim_types);
extern MPI_Op shim_ops[CORE_OP_COUNT] PER_ABI(shim_ops);

/* Fills the tables. Call once, after MPI_Init. */
void shim_types_load(void) PER_ABI(shim_types_load);

/* Whether this is an Open MPI whose Fortran integers have 8 bytes. Ask after MPI_Init. */
bool shim_integer_is_wide(void) PER_ABI(shim_integer_is_wide);

/* The entry that holds the type, or the free one that would. */
CORE_INLINE struct shim_type *shim_type_entry(MPI_Datatype handle)
{
    size_t index = MPI_HANDLE_HASH(handle, SHIM_TYPE_TABLE_BITS);

    while (CORE_UNLIKELY(shim_types[index].handle != handle) && shim_types[index].bytes != 0)
        index = (index + 1) % CORE_LENGTH(shim_types);
    return &shim_types[index];
}

/* CORE_OP_COUNT if the op is not one of ours. */
CORE_INLINE enum core_op shim_op_find(MPI_Op handle)
{
    enum core_op op = 0;

#pragma GCC unroll 16
    for (; op < CORE_OP_COUNT; op++)
        if (shim_ops[op] == handle)
            break;
    return op;
}
