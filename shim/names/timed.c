/*
 * Stand-ins for the calls of shim/report/timed.def, under both their C names. Fortran's bindings
 * end up at one of the two, with C's arguments, and so does a tool before us.
 */
#include "shim/names/name.h"

#define NAMES(name, large, n) \
    NAME(MPI_##name, n)       \
    NAME(PMPI_##name, n)      \
    SHIM_IF(large, NAME(MPI_##name##_c, n) NAME(PMPI_##name##_c, n))
#define TIMED(name, large, n, ...) NAMES(name, large, n)

#define NAME(name, n) \
    SHIM_DEFINE_UNNAMED(name, n, (.kind = SHIM_ENTRY_TIMED), return SHIM_JUMP(next, n))
#include "shim/report/timed.def"
#undef NAME

const struct shim_stand_in shim_timed_stand_ins[] = {
#define NAME(name, n) {#name, (shim_function *)own_##name, true},
#include "shim/report/timed.def"
    {0}};
