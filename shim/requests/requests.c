#include "shim/requests/requests.h"

#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/name.h"

struct shim_request_state shim_request_state;
_Thread_local bool shim_fortran_is_passing;

int shim_requests_pass(struct shim_request_name name, shim_function *next, const uintptr_t *words)
{
    bool is_fortran = name.binding >= SHIM_BINDING_FORTRAN;

    if (is_fortran)
        shim_fortran_is_passing = true;

    int code = ((int (*)(SHIM_WORDS_12(uintptr_t)))next)(SHIM_TWELVE_OF(words));
    if (is_fortran)
        shim_fortran_is_passing = false;
    return code;
}

static const void *wrapper_before_us(struct mpi_objects objects, const char *name)
{
    const void *wrapper = mpi_objects_symbol_before_us(objects, name);

    return wrapper && mpi_library_owns(&objects, wrapper, name) ? wrapper : NULL;
}

/* A tool that links to a wait's PMPI name gets our stand-in for it. One that looks it up does not.
 */
static void find_hidden(struct mpi_objects objects, void *out_is_hidden)
{
#define SPELLINGS(c_name, name, NAME) #c_name, #name "_", #name "_f08_",
    static const char collectives[][sizeof "mpix_reduce_scatter_block_init_f08_"] = {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits, nonblocking, \
                   mpix)                                                                       \
    SPELLINGS nonblocking SPELLINGS mpix SPELLINGS(c_name##_init, name##_init, )
#include "core/collectives.def"
    };
    static const char uses[][sizeof "MPI_Request_get_status_some"] = {
#define COUNTED(name, ...) "MPI_" #name,
#define UNCOUNTED COUNTED
#include "shim/requests/calls.def"
    };
    bool *is_hidden = out_is_hidden;

    for (size_t i = 0; i < CORE_LENGTH(collectives); i++)
        *is_hidden |= wrapper_before_us(objects, collectives[i]) != NULL;
    for (size_t i = 0; i < CORE_LENGTH(uses); i++) {
        const void *wrapper = wrapper_before_us(objects, uses[i]);

        *is_hidden |= wrapper && !mpi_library_has_twin(wrapper, uses[i]);
    }
}

bool shim_requests_are_hidden(void)
{
    bool is_hidden = false;

    mpi_objects_visit(find_hidden, &is_hidden);
    return is_hidden;
}
