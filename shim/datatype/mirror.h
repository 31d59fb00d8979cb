/*
 * Host memory for data that lies far apart, at one distance from each of its bytes, so that the
 * same types and displacements describe it. A struct of a variable and a GPU buffer spans tens of
 * terabytes. Only the ranges with data are mapped, and only pages that are touched cost memory.
 * Free of mpi.h.
 */
#pragma once

#include "shim/datatype/rows.h"

/* Starts as zeros. */
struct shim_mirror {
    intptr_t shift; /* from the data to its place here: whole pages */
    struct shim_range {
        intptr_t low, high;
    } * ranges;
    size_t count, room, mapped_count;
    bool lacks_memory;
};

/* A shim_rows_fn, which adds to what the mirror must hold. */
bool shim_mirror_cover(void *mirror, struct shim_rows rows);

/* Once it covers something. Sets `shift`. */
int shim_mirror_map(struct shim_mirror *mirror);

/* In any state. */
void shim_mirror_free(struct shim_mirror *mirror);
