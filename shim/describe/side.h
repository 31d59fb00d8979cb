/* The blocks of one of a call's two buffers, in MPI's terms. */
#pragma once

#include "shim/args.h"

struct shim_side {
    enum core_blocks blocks;
    uintptr_t address; /* a number, since it may be MPI_BOTTOM */
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements;
    const MPI_Datatype *types;
    bool has_wide_counts, has_wide_displacements;
};

CORE_INLINE bool shim_has_addresses(const struct shim_args *args)
{
    return core_coll_has_neighbours(args->coll) &&
           core_traits[args->coll].recv == CORE_BLOCKS_TYPED;
}

/* These two are for a call that only moves data. */
CORE_INLINE struct shim_side shim_recv_side(const struct shim_args *args)
{
    return (struct shim_side){core_traits[args->coll].recv,
                              (uintptr_t)args->recv,
                              args->count,
                              args->type,
                              args->counts,
                              shim_has_addresses(args) ? args->addresses : args->displacements,
                              args->types,
                              args->is_large,
                              args->is_large || shim_has_addresses(args)};
}

CORE_INLINE struct shim_side shim_send_side(const struct shim_args *args)
{
    return (struct shim_side){core_traits[args->coll].send,
                              (uintptr_t)args->send,
                              args->send_count,
                              args->send_type,
                              args->send_counts,
                              shim_has_addresses(args) ? args->send_addresses
                                                       : args->send_displacements,
                              args->send_types,
                              args->is_large,
                              args->is_large || shim_has_addresses(args)};
}

CORE_INLINE bool shim_side_has_its_lists(const struct shim_side *side)
{
    return side->blocks < CORE_BLOCKS_UNEVEN ||
           (side->counts && side->displacements &&
            (side->blocks != CORE_BLOCKS_TYPED || side->types));
}

CORE_INLINE MPI_Count shim_side_count(const struct shim_side *side, int block)
{
    if (side->blocks < CORE_BLOCKS_UNEVEN)
        return side->count;
    return side->has_wide_counts ? ((const MPI_Count *)side->counts)[block]
                                 : ((const int *)side->counts)[block];
}

/* In extents of the type, or in bytes where each block has its own. */
CORE_INLINE MPI_Aint shim_side_displacement(const struct shim_side *side, int block)
{
    if (side->blocks < CORE_BLOCKS_UNEVEN)
        return side->blocks == CORE_BLOCKS_EVEN ? block * side->count : 0;
    return side->has_wide_displacements ? ((const MPI_Aint *)side->displacements)[block]
                                        : ((const int *)side->displacements)[block];
}

CORE_INLINE MPI_Datatype shim_side_type(const struct shim_side *side, int block)
{
    return side->blocks == CORE_BLOCKS_TYPED ? side->types[block] : side->type;
}

/* Where a block starts, given the extent of its type. */
CORE_INLINE uintptr_t shim_side_address(const struct shim_side *side, int block, MPI_Aint extent)
{
    return side->address + (uintptr_t)shim_side_displacement(side, block) *
                               (uintptr_t)(side->blocks == CORE_BLOCKS_TYPED ? 1 : extent);
}

/* Whether a rank is among a call's senders or receivers. */
static inline bool shim_is_among(enum core_ranks ranks, const struct shim_args *args, bool is_inter,
                                 int rank)
{
    if (!is_inter || !core_coll_has_root(args->coll))
        return core_ranks_include(ranks, args->root == rank);
    return ranks == CORE_RANKS_ROOT ? args->root == MPI_ROOT
                                    : args->root != MPI_ROOT && args->root != MPI_PROC_NULL;
}
