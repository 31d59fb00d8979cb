/* The names that feed shim/comm/life.h. Each goes on to its next definition. */
#include "shim/comm/life.h"
#include "shim/names/name.h"

#define MAKE(birth) shim_life_make(next, is_own, words, last, SHIM_BIRTH_##birth)
#define FREE shim_life_free(next, is_own, words[last])

#define DEFINE(name, n, last_, action)                                            \
    SHIM_DEFINE_PASS(name, n, static _Atomic int known; const int last = (last_); \
                     const uintptr_t words[10] = {SHIM_WORDS_##n()};              \
                     bool is_own = shim_life_is_mpis_own(next, &known); return action)

#define CALL(name, n, action) \
    DEFINE(MPI_##name, n, (n)-1, action) DEFINE(PMPI_##name, n, (n)-1, action)
#include "shim/comm/life_calls.def"
#undef CALL
DEFINE(PMPI_Comm_idup, 3, 1, MAKE(LATE_COPY))
DEFINE(PMPI_Comm_idup_with_info, 4, 2, MAKE(LATE_COPY))

const struct shim_stand_in shim_life_stand_ins[] = {
#define CALL(name, n, action) SHIM_STAND_IN(MPI_##name) SHIM_STAND_IN(PMPI_##name)
#include "shim/comm/life_calls.def"
#undef CALL
    SHIM_STAND_IN(PMPI_Comm_idup) SHIM_STAND_IN(PMPI_Comm_idup_with_info){0}};
