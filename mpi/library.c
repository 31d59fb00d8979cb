#include "mpi/library.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

/* Every real MPI has this name, and no tool has a reason to wrap it. */
#define WITNESS "PMPI_Comm_test_inter"
#define FORTRAN_WITNESS "pmpi_comm_test_inter_"

static struct mpi_library found;
static pthread_mutex_t found_lock = PTHREAD_MUTEX_INITIALIZER;

static struct link_map *owner_of(const void *address)
{
    struct link_map *owner = NULL;
    Dl_info info;

    return dladdr1(address, &info, (void **)&owner, RTLD_DL_LINKMAP) ? owner : NULL;
}

/* A library that was opened with RTLD_LOCAL is visible only through its own handle. Gives that of
 * the first library that defines the name, itself or through those that it needs. */
static void *find_scope(const char *name, bool only_after_us)
{
    const struct link_map *self = owner_of(&found), *start = self;

    while (!only_after_us && start && start->l_prev)
        start = start->l_prev;
    for (const struct link_map *map = start ? start->l_next : NULL; map; map = map->l_next) {
        void *handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *symbol = handle ? dlsym(handle, name) : NULL;

        if (symbol && owner_of(symbol) != self)
            return handle;
        if (handle)
            dlclose(handle);
    }
    return NULL;
}

static void *symbol_in(void *handle, const char *name)
{
    return handle ? dlsym(handle, name) : NULL;
}

static void *find_local(const char *name, bool only_after_us)
{
    return symbol_in(find_scope(name, only_after_us), name);
}

void *mpi_library_beside_fortran(const char *name)
{
    return symbol_in(find_scope(FORTRAN_WITNESS, false), name);
}

bool mpi_library_is_fortran(const void *function)
{
    const struct link_map *owner = owner_of(function);

    return owner && symbol_in(dlopen(owner->l_name, RTLD_LAZY | RTLD_NOLOAD), WITNESS) &&
           find_scope(FORTRAN_WITNESS, false);
}

void *mpi_library_next(const char *name)
{
    void *symbol = dlsym(RTLD_NEXT, name);

    return symbol ? symbol : find_local(name, true);
}

static const char *soname_of(const struct link_map *map)
{
    const ElfW(Dyn) *strings = NULL, *soname = NULL;

    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB)
            strings = entry;
        else if (entry->d_tag == DT_SONAME)
            soname = entry;
    }
    return strings && soname ? (const char *)strings->d_un.d_ptr + soname->d_un.d_val : map->l_name;
}

static enum mpi_abi classify(const char *soname, void *handle)
{
    if (symbol_in(handle, "ompi_mpi_comm_world"))
        return strcmp(soname, "libmpi.so.40") == 0 ? MPI_LIBRARY_OMPI : MPI_LIBRARY_UNKNOWN;
    /* MVAPICH 4 has MPICH's ABI, but not its number. */
    if (strcmp(soname, "libmpi.so.0") == 0 && symbol_in(handle, "MPIR_Dup_fn"))
        return MPI_LIBRARY_MPICH;
    /* libmpi, libmpich and Cray's libmpi_COMPILER; the MPICH ABI Initiative fixes the 12. */
    if (fnmatch("libmpi*.so.12", soname, 0) == 0 && !strstr(soname, "abi"))
        return MPI_LIBRARY_MPICH;
    return MPI_LIBRARY_UNKNOWN;
}

static struct mpi_library search(void)
{
    void *witness = dlsym(RTLD_DEFAULT, WITNESS);
    const struct link_map *map = owner_of(witness ? witness : find_local(WITNESS, false));

    if (!map)
        return (struct mpi_library){.abi = MPI_LIBRARY_NONE};

    void *handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);

    return (struct mpi_library){classify(soname_of(map), handle), soname_of(map), handle};
}

struct mpi_library mpi_library_find(void)
{
    pthread_mutex_lock(&found_lock);
    struct mpi_library library = found;
    pthread_mutex_unlock(&found_lock);

    if (library.abi != MPI_LIBRARY_NONE)
        return library;
    /* Outside the lock: a constructor may call MPI while it holds the loader's. */
    library = search();
    pthread_mutex_lock(&found_lock);
    found = library;
    pthread_mutex_unlock(&found_lock);
    return library;
}

void *mpi_library_symbol(const char *name)
{
    /* Globally first: a program that names one of Open MPI's objects holds the live copy of it. */
    void *symbol = dlsym(RTLD_DEFAULT, name);
    void *handle = symbol ? NULL : mpi_library_find().handle;

    return handle ? dlsym(handle, name) : symbol;
}

/* Open MPI 4 answers for its build, and keeps the run's choice in a variable. */
bool mpi_library_is_cuda_aware(void)
{
    static _Atomic int known = -1;

    if (known < 0) {
        int (*query)(void) = mpi_library_symbol("MPIX_Query_cuda_support");
        const bool *enabled = mpi_library_symbol("opal_cuda_support");

        known = query && query() && (!enabled || *enabled);
    }
    return known;
}
