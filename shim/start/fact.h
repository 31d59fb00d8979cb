/*
 * What a rank brings to the handshake, where all are combined by AND. A value travels beside its
 * complement, so all ranks brought the same one if the two results together have every bit set.
 */
#pragma once

#include "core/util.h"

struct shim_fact {
    uint64_t value, complement;
};

static inline struct shim_fact shim_fact(uint64_t value)
{
    return (struct shim_fact){value, ~value};
}

static inline bool shim_fact_is_agreed(struct shim_fact fact)
{
    return fact.value == ~fact.complement;
}

/* The bits that any rank brought. Those that all did are in `value`. */
static inline uint64_t shim_fact_of_any(struct shim_fact fact)
{
    return ~fact.complement;
}
