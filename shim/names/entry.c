/* Defines the names that we serve: MPI_Init and its like, and those of core/collectives.def. */
#include "shim/names/name.h"
#include "shim/rows.h"

#define DEFINE(name, n, kind, binding, coll)                                \
    SHIM_DEFINE(name, n, (SHIM_ENTRY_##kind, SHIM_BINDING_##binding, coll), \
                return SHIM_JUMP(next, n))

/* The four ways in which compilers spell a name of mpif.h and `use mpi`, then mpi_f08's. */
#define DEFINE_FORTRAN(name, NAME, n, kind, coll) \
    DEFINE(name, n, kind, FORTRAN, coll)          \
    DEFINE(name##_, n, kind, FORTRAN, coll)       \
    DEFINE(name##__, n, kind, FORTRAN, coll)      \
    DEFINE(NAME, n, kind, FORTRAN, coll)          \
    DEFINE(name##_f08_, n, kind, F08, coll)

DEFINE(MPI_Init, 2, INIT, C, 0)
DEFINE(MPI_Init_thread, 4, INIT_THREAD, C, 0)
DEFINE(MPI_Finalize, 1, FINALIZE, C, 0)
DEFINE(MPI_Pcontrol, 6, PCONTROL, C, 0)
DEFINE_FORTRAN(mpi_init, MPI_INIT, 1, INIT, 0)
DEFINE_FORTRAN(mpi_init_thread, MPI_INIT_THREAD, 3, INIT_THREAD, 0)

#define WITH_ERROR(...) SHIM_COUNT(__VA_ARGS__, error)
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)                   \
    DEFINE(c_name, SHIM_COUNT arguments, COLLECTIVE, C, coll)                         \
    SHIM_IF(large, DEFINE(c_name##_c, SHIM_COUNT arguments, COLLECTIVE, LARGE, coll)) \
    DEFINE_FORTRAN(name, NAME, WITH_ERROR arguments, COLLECTIVE, coll)
#include "core/collectives.def"
#undef COLLECTIVE

#define STAND_INS(name, NAME) SHIM_STAND_IN(name) SHIM_STAND_IN(NAME)
const struct shim_stand_in shim_entry_stand_ins[] = {
#define COLLECTIVE(coll, c_name, name, NAME, ...) SHIM_STAND_IN(c_name) STAND_INS(name, NAME)
#include "core/collectives.def"
#undef COLLECTIVE
    STAND_INS(mpi_init, MPI_INIT) STAND_INS(mpi_init_thread, MPI_INIT_THREAD){0}};
