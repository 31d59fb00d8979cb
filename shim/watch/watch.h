/* What goes round the dispatcher unless the mode is SHIM_PLAIN: the report and the guards. */
#pragma once

#include "shim/args.h"
#include "shim/comm/comm.h"
#include "shim/report/stopwatch.h"
#include "shim/report/visits.h"

struct shim_watch {
    enum core_coll coll;
    bool is_counted;
    const struct shim_comm *comm; /* knows the route afterwards; if NULL, it is `route` */
    struct core_route route;
    size_t bytes;
    uint64_t waited_ns;
    struct shim_lap lap;
    struct shim_visit visit;
};

/* False if the call is not to be dispatched, but left to stock MPI. */
bool shim_watch_begin(const struct shim_args *args, struct shim_watch *out_watch)
    PER_ABI(shim_watch_begin);

/* After the call, unless the program has jumped out of it. Returns `code`. */
int shim_watch_end(struct shim_watch *watch, int code) PER_ABI(shim_watch_end);
