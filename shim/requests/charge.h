/* For the report: gives the time of a wait or a test to the collectives among its requests. */
#pragma once

#include "shim/requests/completion.h"

struct shim_charge {
    uint64_t start_ns, waited_ns; /* the first is 0 if nothing is left to charge */
};

/* Without the lock, before the call. It may wait for the call's collectives. */
struct shim_charge shim_charge_begin(const struct shim_completion *call) PER_ABI(shim_charge_begin);

/* Under the lock, once the call has said what is complete. */
void shim_charge_end(struct shim_charge charge, const struct shim_completion *call)
    PER_ABI(shim_charge_end);
