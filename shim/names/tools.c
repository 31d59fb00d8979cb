#include "shim/names/tools.h"

#include "core/coll.h"
#include "mpi/library.h"
#include "mpi/objects.h"

#include <string.h>

#define SPELLINGS(c_name, name, NAME)                                             \
    {                                                                             \
#c_name, #c_name "_c", #name, #name "_", #name "__", #NAME, #name "_f08_" \
    }

/* By enum core_coll, and then the rest. */
static const char *const names[][7] = {
#define COLLECTIVE(coll, c_name, name, NAME, ...) SPELLINGS(c_name, name, NAME),
#include "core/collectives.def"
#undef COLLECTIVE
    SPELLINGS(MPI_Init, mpi_init, MPI_INIT),
    SPELLINGS(MPI_Init_thread, mpi_init_thread, MPI_INIT_THREAD)};

static void find_tools(struct mpi_objects objects, void *out_tools)
{

    struct shim_tools *tools = out_tools;

    for (size_t i = 0; i < CORE_LENGTH(names); i++) {
        for (size_t j = 0; j < CORE_LENGTH(names[i]); j++) {
            const char *name = names[i][j];
            const void *wrapper = mpi_objects_symbol_before_us(objects, name);

            if (!wrapper || !mpi_library_owns(&objects, wrapper, name))
                continue;
            tools->digest = core_hash(tools->digest, name, strlen(name));
            if (i < CORE_COLL_COUNT && mpi_library_has_twin(wrapper, name))
                tools->taken |= CORE_COLL_BIT(i);
        }
    }
}

struct shim_tools shim_tools_before_us(void)
{
    struct shim_tools tools = {0};

    mpi_objects_visit(find_tools, &tools);
    return tools;
}
