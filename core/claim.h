/* What a rank says of one of the program's calls: all that must be equal on the other ranks. */
#pragma once

#include "core/call.h"

enum core_claim_flag {
    CORE_CLAIM_MPI = 1,     /* the program called it by MPI's name */
    CORE_CLAIM_EMPTY = 2,   /* it has no data, so nothing else about it counts */
    CORE_CLAIM_FOREIGN = 4, /* a reduction that only stock MPI can do; likewise */
    CORE_CLAIM_MEAN = 8,    /* the sum is divided by the number of ranks */
    CORE_CLAIM_FORM = 16,   /* times its enum core_form */
};

/* It has no padding. */
struct core_claim {
    uint8_t coll, flags;
    uint8_t type, op; /* their _COUNT if they are the user's own, or none */
    int32_t root;     /* -1 if there is none */
    uint64_t bytes;
};

CORE_INLINE struct core_claim core_claim_of(const struct core_call *call, unsigned flags)
{
    bool is_vague = flags & (CORE_CLAIM_EMPTY | CORE_CLAIM_FOREIGN);
    bool has_root = !is_vague && core_coll_has_root(call->coll);
    const struct core_reduction *reduction =
        !is_vague && core_coll_reduces(call->coll) ? call->reduction : NULL;

    return (struct core_claim){.coll = (uint8_t)call->coll,
                               .flags = (uint8_t)flags,
                               .type = (uint8_t)(reduction ? reduction->type : CORE_TYPE_COUNT),
                               .op = (uint8_t)(reduction ? reduction->op : CORE_OP_COUNT),
                               .root = has_root ? call->root : -1,
                               .bytes = is_vague ? 0 : call->bytes};
}

struct core_claim_words {
    char text[176];
};

/* "MPI_Reduce with 8 bytes of double, MPI_SUM, root 0" */
struct core_claim_words core_claim_words(const struct core_claim *claim);
