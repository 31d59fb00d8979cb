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

/* By its relocations, since a program that exports nothing does not tell how many symbols it has.
 */
static const char *find_join(const struct mpi_object *object, int64_t table_tag, int64_t bytes_tag)
{
    const Elf64_Rela *table = mpi_object_table(object, table_tag);
    size_t count = table ? mpi_object_number(object, bytes_tag) / sizeof *table : 0;

    for (size_t i = 0; i < count; i++) {
        const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(table[i].r_info)];

        if (symbol->st_shndx == SHN_UNDEF && is_join(object->strings + symbol->st_name))
            return object->strings + symbol->st_name;
    }
    return NULL;
}

static int check_object(const struct mpi_object *object)
{
    /* The MPI's own bindings name every call. */
    if (!object->dynamic || fnmatch("libmpi@(ch|fort|cxx|_|.)*", object->soname, FNM_EXTMATCH) == 0)
        return CORE_OK;

    const char *name = find_join(object, DT_JMPREL, DT_PLTRELSZ);

    if (!name && !(name = find_join(object, DT_RELA, DT_RELASZ)))
        return CORE_OK;
    return core_fail(CORE_ERR_UNAVAILABLE,
                     "%.200s can call %.40s, and they would not suit another job",
                     *object->path ? object->soname : "the program", name);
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
