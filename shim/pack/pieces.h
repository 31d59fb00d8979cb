/*
 * The blocks of a call with edges that `packs`. A block is packed a chunk at a time, straight into
 * the engine's buffers or out of them. It is packed whole, in a copy, only if its type is not
 * decoded, if it is sent from among the rooms, or if the engine must see dense bytes. So are a
 * Gatherv's rooms if they overlap: they are then filled in rank order, as by Open MPI.
 */
#pragma once

#include "shim/describe/describe.h"

/* An edge's block. */
struct shim_piece {
    uintptr_t address;
    MPI_Count count;
    MPI_Datatype type;
    struct shim_layout layout;
    bool is_whole;
    /* Where the engine finds it: at `address`, or in a copy. */
    struct shim_pattern pattern;
    uintptr_t origin;
    size_t filled_bytes; /* of a room that is whole */
};

struct shim_pieces {
    struct shim_piece *items; /* one for each edge */
    struct core_edge *edges;
    int count;
    uintptr_t start, end; /* of the data that is not whole */
};

/* The caller gives both lists their `items`, `edges` and `count`. */
struct shim_packer {
    struct core_mover base;
    struct shim_pieces sends, recvs;
    bool has_mover; /* the engine takes one */
};

/* Returns how many bytes the copies take. */
size_t shim_packer_find(struct shim_packer *packer, const struct shim_comm *comm,
                        const struct shim_args *args, const struct shim_call *described)
    PER_ABI(shim_packer_find);

/* Gives the edges their addresses, and the call its mover if it needs one. */
void shim_packer_place(struct shim_packer *packer, char *copies, struct core_call *call)
    PER_ABI(shim_packer_place);

/* Before and after each run of the call. `status` is its outcome. */
void shim_packer_pack(struct shim_packer *packer) PER_ABI(shim_packer_pack);
void shim_packer_unpack(const struct shim_packer *packer, int status) PER_ABI(shim_packer_unpack);
