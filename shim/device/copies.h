/* The copies that move a buffer's data to or from its shadow. Free of mpi.h. */
#pragma once

#include "gpu/lane.h"
#include "shim/datatype/rows.h"

/* Starts as zeros. The owner frees `items`. */
struct shim_copies {
    struct shim_copy {
        struct shim_rows rows; /* of the program's memory */
        struct gpu_lane *lane; /* NULL if that is the host's */
        const char *allocation;
    } * items;
    size_t count, room;
};

int shim_copies_add(struct shim_copies *copies, struct shim_copy copy);

/* Sorts them by address, and joins those that make one copy of the same bytes. */
void shim_copies_join(struct shim_copies *copies);

/* After that, for reading: takes in a GPU's gaps where that costs less than passing over them. */
void shim_copies_bridge(struct shim_copies *copies);

/* Enqueues those of a lane, which must be entered; or with NULL makes those of the host. The shadow
 * lies `shift` bytes from the data. */
void shim_copies_run(const struct shim_copies *copies, struct gpu_lane *lane, intptr_t shift,
                     bool to_shadow);
