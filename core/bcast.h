/* For an engine in which receivers pass a Bcast on, and so must hold all that its root sends. */
#pragma once

#include "core/ledger.h"

/* The call with the root's length; on a buffer of its own, if this rank has too little room. */
int core_bcast_adopt(const struct core_call *call, size_t root_bytes, struct core_call *out_whole);

/* Follows a success of that, with the status of running `whole`. Gives the call's. */
int core_bcast_conclude(struct core_ledger *ledger, const struct core_call *call,
                        const struct core_call *whole, int status);
