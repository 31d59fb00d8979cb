#include "shim/names/tools.h"

#include "core/call.h"
#include "core/parse.h"
#include "mpi/library.h"
#include "mpi/objects.h"
#include "shim/names/entry.h"

#include <string.h>

#define SPELLINGS(c_name, name, NAME, n) \
    {#c_name, #c_name "_c", #name, #name "_", #name "__", #NAME, #name "_f08_"},

static void find_tools(struct mpi_objects objects, void *out_tools)
{
    static const char *const names[][7] = {SHIM_FORTRAN_ENTRIES(SPELLINGS)};
    struct shim_tools *tools = out_tools;

    for (size_t i = 0; i < CORE_LENGTH(names); i++) {
        for (size_t j = 0; j < CORE_LENGTH(names[i]); j++) {
            const char *name = names[i][j];
            const void *wrapper = mpi_objects_symbol_before_us(objects, name);
            unsigned collective;

            if (!wrapper || !mpi_library_owns(&objects, wrapper, name))
                continue;
            tools->digest = core_hash(tools->digest, name, strlen(name));
            if (mpi_library_has_twin(wrapper, name) &&
                core_parse_collectives(names[i][0], &collective))
                tools->taken |= collective;
        }
    }
}

struct shim_tools shim_tools_before_us(void)
{
    struct shim_tools tools = {0};

    mpi_objects_visit(find_tools, &tools);
    return tools;
}
