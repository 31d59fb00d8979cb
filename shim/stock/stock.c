#include "shim/stock/stock.h"

#include <pthread.h>
#include <stdio.h>

struct shim_stock_functions shim_stock_functions[CORE_COLL_COUNT];
static bool is_complete = true;

/* A row's arguments must be MPI's. Our own header of the standard ABI has nothing to check. */
#ifndef MPI_ABI_VERSION
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(P##c_name),                     \
                                                int(SHIM_EACH(SHIM_INT_TYPE, arguments))), \
                   "core/collectives.def has other arguments than " #c_name);
#include "core/collectives.def"
#undef COLLECTIVE
#endif

static void find(enum core_coll coll, const char *name, const char *large_name)
{
    shim_stock_functions[coll] =
        (struct shim_stock_functions){mpi_library_symbol(name), mpi_library_symbol(large_name)};
    is_complete = is_complete && shim_stock_functions[coll].plain;
}

static void load_once(void)
{
#define COLLECTIVE(coll, c_name, ...) find(coll, "P" #c_name, "P" #c_name "_c");
#include "core/collectives.def"
#undef COLLECTIVE
}

bool shim_stock_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_once);
    return is_complete;
}

void shim_stock_use_next(void)
{
    for (enum core_coll coll = 0; coll < CORE_COLL_COUNT; coll++) {
        struct mpi_definition next = mpi_library_next(core_coll_mpi_names[coll]);

        if (next.is_mpis)
            shim_stock_functions[coll].plain = next.function;
    }
}

static void *find_form(enum core_form form, enum core_coll coll)
{
    const char *stem = core_form_mpi_name(form, coll) + sizeof "MPI";
    char name[64];

    snprintf(name, sizeof name, "PMPI_%s", stem);

    void *function = mpi_library_symbol(name);
    snprintf(name, sizeof name, "PMPIX_%s", stem);
    return function ? function : mpi_library_symbol(name);
}

/* A non-blocking call takes no info, and does not mind a word more. */
int shim_stock_request(const struct shim_args *args, MPI_Request *out_request)
{
    void *function = find_form(args->form, args->coll);
    uintptr_t after =
        args->form == CORE_PERSISTENT ? (uintptr_t)MPI_INFO_NULL : (uintptr_t)out_request;

    switch (function ? args->coll : CORE_COLL_COUNT) {
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, ...)                                \
    case coll:                                                                                     \
        return ((int (*)(SHIM_EACH(SHIM_INT_TYPE, arguments), uintptr_t, MPI_Request *))function)( \
            SHIM_EACH(SHIM_INT_FIELD, arguments), after, out_request);
#include "core/collectives.def"
#undef COLLECTIVE
    default:
        return MPI_ERR_OTHER;
    }
}
