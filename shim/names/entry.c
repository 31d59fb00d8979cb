/* The names that we serve, and what any exported name does at its first call. */
#include "shim/names/entry.h"

#include "core/log.h"
#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/name.h"
#include "shim/names/unserved.h"

#include <string.h>
#include <unistd.h>

static const struct abi {
    shim_function *(*c)(enum shim_entry entry);
    shim_function *(*fortran)(enum shim_entry entry, bool is_f08, shim_function *next);
    int (*init)(shim_function *next, void *a, void *b, uintptr_t c, void *d);
    bool (*is_comm)(uintptr_t word);
} abis[MPI_LIBRARY_MPICH + 1] = {
#ifdef HAVE_OMPI
    [MPI_LIBRARY_OMPI] = {shim_adapter_ompi, shim_fortran_ompi, shim_init_ompi, shim_is_comm_ompi},
#endif
#ifdef HAVE_MPICH
    [MPI_LIBRARY_MPICH] = {shim_adapter_mpich, shim_fortran_mpich, shim_init_mpich,
                           shim_is_comm_mpich},
#endif
};

/* NULL unless we serve the MPI that the program loaded. */
static const struct abi *served_abi(void)
{
    struct mpi_library library = mpi_library_find();
    const struct abi *abi = &abis[library.abi];

    if (abi->c && abi->c(SHIM_MPI_Init))
        return abi;
    if (library.abi != MPI_LIBRARY_NONE)
        shim_unserved_library(library);
    return NULL;
}

static shim_function *adapter_for(const struct abi *abi, const struct shim_name *name,
                                  shim_function *next)
{
    if (name->entry == SHIM_ENTRY_COUNT)
        return NULL;
    if (!name->is_fortran)
        return abi->c(name->entry);
    return next ? abi->fortran(name->entry, strstr(name->text, "_f08"), next) : NULL;
}

/* A layer that is linked to the MPI looks like a tool, until a collective brings its handle. */
static bool is_layers(const struct abi *abi, const struct shim_name *name, const void *next,
                      uintptr_t comm)
{
    bool is_collective = name->entry >= SHIM_MPI_Allgather && name->entry < SHIM_ENTRY_COUNT;

    return is_collective && !name->is_fortran && !mpi_library_holds(next) && !abi->is_comm(comm);
}

shim_function *shim_name_bind(struct shim_name *name, uintptr_t last_word)
{
    if (name->foreign)
        return name->foreign;

    const struct abi *abi = served_abi();
    struct mpi_definition next = mpi_library_next(name->text);
    shim_function *target = (shim_function *)next.function;

    if (abi && next.is_mpis && is_layers(abi, name, next.function, last_word)) {
        next.is_mpis = false;
        if (shim_has_started)
            shim_unserved_layer();
    }
    /* The large-count forms are ours also where the MPI has none. */
    if (abi && (next.is_mpis || !target)) {
        shim_function *adapter = adapter_for(abi, name, target);

        name->target = target = adapter ? adapter : target;
    } else if (next.is_final) {
        name->foreign = target;
    }
    if (!target) {
        core_log(CORE_LOG_ERROR, "the program called %s, but has loaded no library that defines it",
                 name->text);
        _exit(127);
    }
    return target;
}

struct search {
    const char *name;
    void *found;
};

static void find_before_us(struct mpi_objects objects, void *argument)
{
    struct search *search = argument;

    search->found = mpi_objects_symbol_before_us(objects, search->name);
}

static int init_through(const char *name, void *a, void *b, uintptr_t c, void *d)
{
    const struct abi *abi = served_abi();
    struct search search = {.name = name};

    mpi_objects_visit(find_before_us, &search);

    void *next = search.found ? search.found : mpi_library_next(name).function;
    return abi ? abi->init(next, a, b, c, d)
               : ((int (*)(void *, void *, uintptr_t, void *))next)(a, b, c, d);
}

#define INIT_FORMS(X)  \
    X(MPI_Init)        \
    X(MPI_Init_thread) \
    X(PMPI_Init)       \
    X(PMPI_Init_thread)

#define DEFINE_STAND_IN(form)                                          \
    static int stand_in_##form(void *a, void *b, uintptr_t c, void *d) \
    {                                                                  \
        return init_through(#form, a, b, c, d);                        \
    }
INIT_FORMS(DEFINE_STAND_IN)

#define INIT_STAND_IN(form) {#form, (shim_function *)stand_in_##form},
const struct shim_stand_in shim_init_stand_ins[] = {INIT_FORMS(INIT_STAND_IN){0}};

#define DEFINE_ENTRY(name, c_name, n, fortran) \
    SHIM_DEFINE(name, n, SHIM_##c_name, fortran, return SHIM_JUMP(next, n))

#define DEFINE_C(name, n) DEFINE_ENTRY(name, name, n, false)

/* The four ways in which compilers spell a name of mpif.h and `use mpi`, then mpi_f08's. */
#define DEFINE_FORTRAN(entry, name, NAME, n) \
    DEFINE_ENTRY(name, entry, n, true)       \
    DEFINE_ENTRY(name##_, entry, n, true)    \
    DEFINE_ENTRY(name##__, entry, n, true)   \
    DEFINE_ENTRY(NAME, entry, n, true)       \
    DEFINE_ENTRY(name##_f08_, entry, n, true)

SHIM_ENTRIES(DEFINE_C)
SHIM_FORTRAN_ENTRIES(DEFINE_FORTRAN)

#define STAND_INS(entry, name, NAME, n) SHIM_STAND_IN(name) SHIM_STAND_IN(NAME)
const struct shim_stand_in shim_entry_stand_ins[] = {SHIM_FORTRAN_ENTRIES(STAND_INS){0}};
