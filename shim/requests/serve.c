#include "shim/requests/serve.h"

#include "core/wait.h"
#include "mpi/parcels.h"
#include "shim/requests/begin.h"
#include "shim/requests/complete.h"
#include "shim/requests/persistent.h"
#include "shim/requests/table.h"
#include "shim/requests/wrapper.h"

#define COMPLETE(manner, quorum) shim_complete(SHIM_##manner, SHIM_##quorum, words, next)
#define CALL(function) function(words, next)
#define COUNTED(name, n, concern, action)                                                  \
    static int use_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, \
                          shim_function *next)                                             \
    {                                                                                      \
        const uintptr_t words[] = {a, b, c, d, e};                                         \
                                                                                           \
        return action;                                                                     \
    }
#define UNCOUNTED COUNTED
#include "shim/requests/calls.def"
#undef COUNTED

void shim_requests_start(void)
{
    static const struct shim_request_calls calls = {shim_begin,
                                                    {
#define COUNTED(name, ...) use_##name,
#include "shim/requests/calls.def"
                                                    }};

    shim_table_start();
    shim_completions_start();
    shim_wrappers_start();
    shim_request_state.calls = &calls;
}

void shim_requests_finish(void)
{
    struct shm_arena *arena = shim_world.job.arena;

    shim_table_finish();
    shim_request_state.calls = NULL;
    shim_completions_finish();
    if (arena)
        shm_boards_end(arena);
    for (struct core_wait wait = core_wait_for(-1); arena && !shm_boards_may_leave(arena);)
        (void)core_wait_step(&wait);
    mpi_parcels_finish();
}
