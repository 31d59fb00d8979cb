/* What any exported name does at its first call, and the stand-ins for Init. */
#include "shim/names/name.h"

#include "core/log.h"
#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/served.h"
#include "shim/names/unserved.h"
#include "shim/start/transport/transport.h"

#include <dlfcn.h>
#include <unistd.h>

static const struct shim_abi *const abis[MPI_LIBRARY_ABI_COUNT] = {
#ifdef HAVE_OMPI
    [MPI_LIBRARY_OMPI] = &shim_abi_ompi,
#endif
#ifdef HAVE_MPICH
    [MPI_LIBRARY_MPICH] = &shim_abi_mpich,
#endif
    [MPI_LIBRARY_STANDARD] = &shim_abi_standard,
};

/* NULL unless we serve the MPI that the program loaded. */
static const struct shim_abi *served_abi(void)
{
    struct mpi_library library = mpi_library_find();
    const struct shim_abi *abi = abis[library.abi];

    if (abi && abi->load())
        return abi;
    if (library.abi != MPI_LIBRARY_NONE)
        shim_unserved_library(library);
    return NULL;
}

/* A layer that is linked to the MPI looks like a tool, until a collective brings its handle. */
static bool is_layers(const struct shim_abi *abi, const struct shim_name *name, const void *next,
                      uintptr_t comm)
{
    return name->entry.kind == SHIM_ENTRY_COLLECTIVE &&
           name->entry.binding < SHIM_BINDING_FORTRAN && !mpi_library_holds(next) &&
           !abi->is_comm(comm);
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

static void *definition_before_us(const char *name)
{
    struct search search = {.name = name};

    mpi_objects_visit(find_before_us, &search);
    return search.found;
}

/* Never that of a tool which only one library sees; shim/names/rebind.c leaves its callers alone.
 */
static struct mpi_definition first_definition(const char *name)
{
    struct mpi_definition next = mpi_library_next(name);
    void *earlier = definition_before_us(name), *mpi = mpi_library_find().handle;

    if (earlier)
        return (struct mpi_definition){earlier, .is_mpis = true};
    if (mpi && !mpi_library_holds(next.function) && next.function != dlsym(RTLD_NEXT, name))
        next.function = dlsym(mpi, name);
    return next;
}

shim_function *shim_name_bind(struct shim_name *name, uintptr_t last_word)
{
    if (name->served)
        return name->served;
    if (name->foreign)
        return name->foreign;

    const struct shim_abi *abi = served_abi();
    struct mpi_definition next = name->entry.kind == SHIM_ENTRY_TIMED
                                     ? first_definition(name->text)
                                     : mpi_library_next(name->text);
    shim_function *target = (shim_function *)next.function;

    if (abi && next.is_mpis && is_layers(abi, name, next.function, last_word)) {
        next.is_mpis = false;
        if (shim_has_started)
            shim_unserved_layer();
    }
    /* The large-count forms are ours also where the MPI has none. */
    if (abi && (next.is_mpis || !target)) {
        shim_function *adapter = abi->adapter(name->entry, target);

        if ((target = adapter ? adapter : target))
            shim_served_add(name, target);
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

static int init_through(const char *name, void *a, void *b, uintptr_t c, void *d)
{
    const struct shim_abi *abi = served_abi();
    void *next = definition_before_us(name);

    next = next ? next : mpi_library_next(name).function;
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

static int begin_session(const char *name, void *a, void *b, void *c)
{
    void *next = definition_before_us(name);

    if (served_abi())
        shim_transport_forgo();
    next = next ? next : mpi_library_next(name).function;
    return ((int (*)(void *, void *, void *))next)(a, b, c);
}

#define SESSION_FORMS(X) \
    X(MPI_Session_init)  \
    X(PMPI_Session_init)

#define DEFINE_SESSION_STAND_IN(form)                     \
    static int stand_in_##form(void *a, void *b, void *c) \
    {                                                     \
        return begin_session(#form, a, b, c);             \
    }
SESSION_FORMS(DEFINE_SESSION_STAND_IN)

#define INIT_STAND_IN(form) {#form, (shim_function *)stand_in_##form, false},
const struct shim_stand_in shim_init_stand_ins[] = {INIT_FORMS(INIT_STAND_IN)
                                                        SESSION_FORMS(INIT_STAND_IN){0}};
