#include "mpi/library.h"

#include "core/parse.h"
#include "mpi/objects.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Every real MPI has this name, and no tool has a reason to wrap it. */
#define WITNESS "PMPI_Comm_test_inter"
#define FORTRAN_WITNESS "pmpi_comm_test_inter_"

static struct mpi_library found;
static pthread_mutex_t found_lock = PTHREAD_MUTEX_INITIALIZER;

/* In a wheel a library is called libmpi-HASH.so.12, often with the rest of its version after that.
 */
#define HASH "?(-+([[:xdigit:]]))"
#define REST "*(.+([[:digit:]]))"

static bool is_called(const struct mpi_object *object, const char *pattern)
{
    return fnmatch(pattern, object->soname, FNM_EXTMATCH) == 0;
}

static enum mpi_abi classify(const struct mpi_object *object)
{
    if (!mpi_object_symbol(object, WITNESS))
        return MPI_LIBRARY_NONE;
    /* Number 0 had a draft's constants. Of an MPI outside MPICH's family we know no quirk. */
    if (is_called(object, "libmpi_abi" HASH ".so.1" REST) &&
        mpi_object_symbol(object, "MPIR_Err_create_code"))
        return MPI_LIBRARY_STANDARD;
    if (strstr(object->soname, "abi"))
        return MPI_LIBRARY_UNKNOWN;
    if (mpi_object_symbol(object, "ompi_mpi_comm_world"))
        return is_called(object, "libmpi" HASH ".so.40" REST) ? MPI_LIBRARY_OMPI
                                                              : MPI_LIBRARY_UNKNOWN;
    /* MVAPICH 4 has MPICH's ABI, but not its number. */
    if (is_called(object, "libmpi" HASH ".so.0" REST) && mpi_object_symbol(object, "MPIR_Dup_fn"))
        return MPI_LIBRARY_MPICH;
    /* libmpi, libmpich and Cray's libmpi_COMPILER; the MPICH ABI Initiative fixes the 12. */
    return is_called(object, "libmpi*.so.12" REST) ? MPI_LIBRARY_MPICH : MPI_LIBRARY_UNKNOWN;
}

static struct mpi_library library_of(const struct mpi_object *object)
{
    struct mpi_library library = {.abi = classify(object), .soname = object->soname};

    if (library.abi > MPI_LIBRARY_UNKNOWN)
        library.family =
            mpi_object_symbol(object, "ompi_mpi_comm_world") ? MPI_FAMILY_OMPI : MPI_FAMILY_MPICH;
    return library;
}

/* The first of an ABI that we know, else the first of any; or NULL. */
static const struct mpi_object *choose(struct mpi_objects objects)
{
    const struct mpi_object *unknown = NULL;

    for (const struct mpi_object *object = objects.first; object != objects.end; object++) {
        enum mpi_abi abi = classify(object);

        if (abi > MPI_LIBRARY_UNKNOWN)
            return object;
        if (abi == MPI_LIBRARY_UNKNOWN && !unknown)
            unknown = object;
    }
    return unknown;
}

/* Keeps the library loaded from now on. */
static void *hold(const char *path)
{
    return path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

struct search {
    const char *name, *path;
    struct mpi_library library;
    struct mpi_definition definition;
};

static void find_mpi(struct mpi_objects objects, void *argument)
{
    const struct mpi_object *mpi = choose(objects);

    if (mpi)
        *(struct search *)argument = (struct search){.path = mpi->path, .library = library_of(mpi)};
}

static struct mpi_library search_mpi(void)
{
    struct search search = {0};

    mpi_objects_visit(find_mpi, &search);
    search.library.handle = hold(search.path);
    return search.library;
}

struct mpi_library mpi_library_find(void)
{
    pthread_mutex_lock(&found_lock);
    struct mpi_library library = found;
    pthread_mutex_unlock(&found_lock);

    if (library.abi > MPI_LIBRARY_UNKNOWN)
        return library;
    /* Outside the lock: a constructor may call MPI while it holds the loader's. */
    library = search_mpi();
    pthread_mutex_lock(&found_lock);
    found = library;
    pthread_mutex_unlock(&found_lock);
    return library;
}

struct mpi_library mpi_library_finalized(void)
{
    struct mpi_objects objects = mpi_objects_list();
    struct mpi_library library = {.abi = MPI_LIBRARY_NONE};

    for (const struct mpi_object *object = objects.first; object != objects.end; object++) {
        int (*ask)(int *) = mpi_object_symbol(object, "PMPI_Finalized"), finalized = 0;

        if (ask && classify(object) != MPI_LIBRARY_NONE && ask(&finalized) == 0 && finalized) {
            library = library_of(object);
            break;
        }
    }
    free(objects.first);
    return library;
}

bool mpi_library_holds(const void *address)
{
    struct mpi_object owner;

    return mpi_object_at(address, &owner) && mpi_object_symbol(&owner, WITNESS);
}

void *mpi_library_symbol(const char *name)
{
    /* Globally first: a program that names one of Open MPI's objects holds the live copy of it. */
    void *symbol = dlsym(RTLD_DEFAULT, name), *handle = mpi_library_find().handle;

    if (symbol && !mpi_library_holds(symbol))
        return symbol;
    return handle ? dlsym(handle, name) : symbol;
}

char *mpi_library_version(void)
{
    static char version[8192]; /* MPICH's limit, the larger of the ABIs' */
    int (*get)(char *, int *) = mpi_library_symbol("PMPI_Get_library_version");

    get(version, &(int){0});
    return version;
}

static void find_beside_fortran(struct mpi_objects objects, void *argument)
{
    struct search *search = argument;

    for (const struct mpi_object *object = objects.first; object != objects.end; object++)
        if (!search->definition.function && mpi_object_symbol(object, FORTRAN_WITNESS))
            search->definition.function =
                mpi_objects_local_symbol(objects, object, NULL, search->name);
}

void *mpi_library_beside_fortran(const char *name)
{
    struct search search = {.name = name};

    mpi_objects_visit(find_beside_fortran, &search);
    return search.definition.function;
}

bool mpi_library_is_standard_fortran(const struct mpi_objects *objects,
                                     const struct mpi_object *library)
{
    const struct mpi_object *mpi = choose(*objects);

    return mpi && classify(mpi) == MPI_LIBRARY_STANDARD &&
           mpi_object_symbol(library, FORTRAN_WITNESS);
}

static bool imports(const struct mpi_object *object, const char *prefix)
{
    for (size_t i = 0, count = mpi_object_symbol_count(object); i < count; i++)
        if (object->symbols[i].st_shndx == SHN_UNDEF &&
            strncasecmp(object->strings + object->symbols[i].st_name, prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

static bool has_twin(const struct mpi_object *object, const char *name)
{
    const char *f08 = strstr(name, "_f08");
    size_t length = f08 ? (size_t)(f08 - name) : strlen(name);

    while (name[length - 1] == '_')
        length--;
    for (size_t i = 0, count = mpi_object_symbol_count(object); i < count; i++) {
        const char *other = object->strings + object->symbols[i].st_name;

        if ((*other != 'p' && *other != 'P') || strncasecmp(other + 1, name, length) != 0)
            continue;
        other += 1 + length;
        if (!other[strspn(other, "_")] || strncmp(other, "_f08", 4) == 0)
            return true;
    }
    return false;
}

bool mpi_library_has_twin(const void *definition, const char *name)
{
    struct mpi_object owner;

    return mpi_object_at(definition, &owner) && has_twin(&owner, name);
}

/* Only MPI and its tools may use a C name; a Fortran spelling may be anybody's. */
static bool is_c_name(const char *name)
{
    return strstr(name, "MPI_") && strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
}

/* Preloaded libraries are listed before those that the program names. */
static bool is_preloaded_or_linked(struct mpi_objects objects, const struct mpi_object *library)
{
    const struct mpi_object *object = objects.first, *needed;

    while (object != objects.end && object->dynamic != library->dynamic)
        object++;
    for (size_t i = 0; mpi_objects_needed(objects, objects.first, i, &needed); i++)
        if (needed && needed >= object)
            return true;
    return false;
}

bool mpi_library_owns(const struct mpi_objects *objects, const void *definition, const char *name)
{
    const struct mpi_object *mpi = choose(*objects), *needed;
    struct mpi_object owner;
    bool needs_mpi = false;

    if ((mpi && classify(mpi) == MPI_LIBRARY_UNKNOWN) || !mpi_object_at(definition, &owner))
        return false;
    if (classify(&owner) != MPI_LIBRARY_NONE)
        return mpi && owner.base == mpi->base;
    for (size_t i = 0; !needs_mpi && mpi_objects_needed(*objects, &owner, i, &needed); i++) {
        if (needed && needed != mpi && classify(needed) != MPI_LIBRARY_NONE)
            return false;
        needs_mpi = needed && needed == mpi;
    }
    /* Open MPI 5's mpi_f08 has misspelt a few twins. */
    if (!is_c_name(name))
        return (needs_mpi || imports(&owner, "pmpi_")) &&
               (has_twin(&owner, name) || mpi_object_symbol(&owner, "pmpi_barrier_f08_"));
    if (imports(&owner, "pmpi_"))
        return true;
    /* A tool may also look the MPI's function up. A stub that opens plugins comes later, and a
     * layer that opens the MPI is there before it. */
    return mpi && imports(&owner, "dlsym") && is_preloaded_or_linked(*objects, &owner);
}

static void find_next(struct mpi_objects objects, void *argument)
{
    struct search *search = argument;
    struct mpi_definition *next = &search->definition;
    const void *global = next->function;
    bool is_after_us = false;

    /* Who was bound to the MPI before another definition became global keeps the MPI. */
    for (const struct mpi_object *object = objects.first; object != objects.end; object++) {
        void *function = is_after_us ? mpi_object_symbol(object, search->name) : NULL;
        bool is_mpis = function && mpi_library_owns(&objects, function, search->name);

        if (is_mpis || (function && function == global)) {
            *next = (struct mpi_definition){function, .is_mpis = is_mpis};
            search->path = object->path;
            return;
        }
        next->function = next->function ? next->function : function;
        is_after_us = is_after_us || mpi_object_segment(object, PT_LOAD, &found);
    }
}

struct mpi_definition mpi_library_next(const char *name)
{
    struct search search = {name, .definition.function = dlsym(RTLD_NEXT, name)};

    mpi_objects_visit(find_next, &search);
    search.definition.is_final = hold(search.path) != NULL;
    return search.definition;
}

bool mpi_library_switch(const char *variable)
{
    const char *value = getenv(variable);
    bool is_on = value && value[strspn(value, " \t\r\n")];

    if (!is_on || mpi_library_find().family != MPI_FAMILY_MPICH)
        return false;
    if (core_parse_bool(value, &is_on))
        return is_on;
    return strcasecmp(value, "disable") != 0;
}
