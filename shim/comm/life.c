#include "shim/comm/life.h"

#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/name.h"

const struct shim_life *_Atomic shim_life;

bool shim_life_is_mpis_own(shim_function *next, _Atomic int *known)
{
    if (*known == 0)
        *known = mpi_library_holds(next) ? 1 : -1;
    return *known > 0;
}

int shim_life_make(shim_function *next, bool is_mpis_own, const uintptr_t *words, int last,
                   enum shim_birth birth)
{
    const struct shim_life *life = is_mpis_own ? shim_life : NULL;
    bool copies = life && birth <= SHIM_BIRTH_LATE_COPY;
    uintptr_t earlier = copies ? life->expect_copy(words[0]) : 0;
    int code =
        ((int (*)(SHIM_WORDS_10(uintptr_t)))next)(words[0], words[1], words[2], words[3], words[4],
                                                  words[5], words[6], words[7], words[8], words[9]);

    if (copies)
        life->stop_expecting(earlier);
    if (life && code == 0)
        life->was_made(words[0], (const void *)words[last], birth);
    return code;
}

int shim_life_free(shim_function *next, bool is_mpis_own, uintptr_t handle)
{
    const struct shim_life *life = is_mpis_own && handle ? shim_life : NULL;
    void *state = life ? life->will_be_freed((const void *)handle) : NULL;
    int code = ((int (*)(uintptr_t))next)(handle);

    if (state)
        life->was_freed(state, code != 0);
    return code;
}

/* A tool that links to the PMPI name gets our stand-in for it. One that looks it up does not. */
static void find_hidden(struct mpi_objects objects, void *out_is_hidden)
{
    static const char *const names[] = {
#define CALL(name, n, action) "MPI_" #name,
#include "shim/comm/life_calls.def"
#undef CALL
        "MPI_Comm_idup", "MPI_Comm_idup_with_info"};
    bool *is_hidden = out_is_hidden;

    for (const struct mpi_object *object = objects.first; object != objects.end; object++) {
        if (mpi_object_segment(object, PT_LOAD, &shim_life) || mpi_library_holds(object->dynamic))
            continue;
        for (size_t i = 0; i < CORE_LENGTH(names); i++) {
            const void *wrapper = mpi_object_symbol(object, names[i]);

            *is_hidden |= wrapper && mpi_library_owns(&objects, wrapper, names[i]) &&
                          !mpi_library_has_twin(wrapper, names[i]);
        }
    }
}

bool shim_life_is_hidden(void)
{
    bool is_hidden = false;

    mpi_objects_visit(find_hidden, &is_hidden);
    return is_hidden;
}
