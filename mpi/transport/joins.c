#include "mpi/transport/joins.h"

#include "core/status.h"
#include "mpi/objects.h"

#include <fnmatch.h>
#include <string.h>

/* In C or in any of Fortran's spellings. */
static bool is_join(const char *name)
{
    const char *call = name + (*name == 'P' || *name == 'p');

    return strncasecmp(call, "MPI_Comm_", 9) == 0 &&
           fnmatch("@(spawn|get_parent|connect|accept|join)*", call + 9,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int check_object(const struct mpi_object *object)
{
    /* The MPI's own bindings name every call. */
    if (!object->dynamic || fnmatch("libmpi@(ch|fort|cxx|_|.)*", object->soname, FNM_EXTMATCH) == 0)
        return CORE_OK;
    for (size_t i = 0, count = mpi_object_symbol_count(object); i < count; i++) {
        const char *name = object->strings + object->symbols[i].st_name;

        if (object->symbols[i].st_shndx == SHN_UNDEF && is_join(name))
            return core_fail(CORE_ERR_UNAVAILABLE,
                             "%.200s can call %.40s, and they would not suit another job",
                             *object->path ? object->soname : "the program", name);
    }
    return CORE_OK;
}

static void check_objects(struct mpi_objects objects, void *out_status)
{
    int *status = out_status;

    for (struct mpi_object *each = objects.first; *status == CORE_OK && each < objects.end; each++)
        *status = check_object(each);
}

int mpi_transport_require_no_joins(void)
{
    int status = CORE_OK;

    mpi_objects_visit(check_objects, &status);
    return status;
}
