/* How a buffer's data lies in memory, and copying it to and from dense bytes. */
#pragma once

#include "shim/datatype/decode.h"

struct shim_layout {
    size_t element_bytes;
    bool dense; /* the data is one run of bytes from the buffer's address, in order */
    const struct shim_decoded *decoded; /* lasts as long as the type; NULL leaves packing to MPI */
};

/* Call once, after MPI_Init. */
void shim_layouts_start(void) PER_ABI(shim_layouts_start);

/* Of `count` elements. False if MPI rejects the type, as it does one that is not committed. */
bool shim_layout_of_derived(MPI_Datatype type, MPI_Count count, struct shim_layout *out_layout)
    PER_ABI(shim_layout_of_derived);

/* Decodes the type now, if need be. NULL for one that is predefined, rejected, or beyond us. */
const struct shim_decoded *shim_layout_decoded(MPI_Datatype type) PER_ABI(shim_layout_decoded);

/* As shim_decode_unordered, for a type that is not predefined. It lasts as long as the type. */
const struct shim_decoded *shim_layout_unordered(MPI_Datatype type, shim_mark_fn *mark)
    PER_ABI(shim_layout_unordered);

/* Commits a receive type, where the MPI's gathers and scatters would take it as it is. */
bool shim_layout_commit_for_gather(MPI_Datatype type) PER_ABI(shim_layout_commit_for_gather);

/* Copies between `count` elements at `buffer` and dense bytes. Stops the job on failure. */
void shim_pack(const void *buffer, MPI_Count count, MPI_Datatype type, struct shim_layout layout,
               void *out_bytes) PER_ABI(shim_pack);
void shim_unpack(const void *in_bytes, void *buffer, MPI_Count count, MPI_Datatype type,
                 struct shim_layout layout) PER_ABI(shim_unpack);

/* Unpacks into the first elements, and may end inside one. The rest keeps its value. */
void shim_unpack_start(const void *in_bytes, size_t bytes, void *buffer, MPI_Datatype type,
                       struct shim_layout layout) PER_ABI(shim_unpack_start);

MPI_Aint shim_extent_of(MPI_Datatype type, struct shim_layout layout) PER_ABI(shim_extent_of);

/* The address of a buffer's element. */
void *shim_element_at(const void *buffer, MPI_Aint index, MPI_Datatype type,
                      struct shim_layout layout) PER_ABI(shim_element_at);

/* Of `count` elements of a layout that is decoded. */
static inline struct shim_pattern shim_layout_pattern(struct shim_layout layout, MPI_Count count)
{
    return shim_pattern_repeat(&layout.decoded->pattern, (size_t)count, layout.decoded->extent);
}
