/*
 * The C functions of each row of core/collectives.def. For MPI_Allreduce they are
 *
 *     shim_mpi_allreduce       where the exported name jumps to
 *     dispatch_mpi_allreduce   shim_dispatch, compiled for this collective alone
 *     watch_mpi_allreduce      calls that same code, if the report or a guard wants a look
 */
#include "shim/abi/abi.h"
#include "shim/dispatch.h"
#include "shim/watch/watch.h"

#define INT_PARAMETER(field) SHIM_INT_TYPE(field) field
#define LARGE_PARAMETER(field) SHIM_LARGE_TYPE(field) field
#define STORE(field) args.field = field
#define COLLECT(its_coll, large, arguments)                                                  \
    struct shim_args args = {.coll = (its_coll), .is_large = (large), .send = MPI_IN_PLACE}; \
    SHIM_EACH(STORE, arguments)

#define DEFINE(name, coll, is_large, PARAMETER, arguments)                                        \
    static __attribute__((noinline)) int dispatch_##name(SHIM_EACH(PARAMETER, arguments))         \
    {                                                                                             \
        COLLECT(coll, is_large, arguments);                                                       \
        return shim_dispatch(&args);                                                              \
    }                                                                                             \
    static __attribute__((noinline)) int watch_##name(SHIM_EACH(PARAMETER, arguments))            \
    {                                                                                             \
        struct shim_watch watch;                                                                  \
        COLLECT(coll, is_large, arguments);                                                       \
        return shim_watch_end(&watch, shim_watch_begin(&args, &watch) ? dispatch_##name arguments \
                                                                      : shim_stock(&args));       \
    }                                                                                             \
    int shim_##name(SHIM_EACH(PARAMETER, arguments))                                              \
    {                                                                                             \
        return CORE_LIKELY(shim_world.mode == SHIM_PLAIN) ? dispatch_##name arguments             \
                                                          : watch_##name arguments;               \
    }

#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...) \
    DEFINE(name, coll, false, INT_PARAMETER, arguments)             \
    SHIM_IF(large, DEFINE(name##_c, coll, true, LARGE_PARAMETER, arguments))
#include "core/collectives.def"
