#include "shim/datatype/footprint.h"

#include "shim/datatype/layout.h"
#include "shim/world.h"

#include <stdlib.h>
#include <string.h>

/* Marks are searched from end to end, so their gaps have a limit. */
#define MAX_GAP_BYTES (4 * CORE_GIB)
enum { MAX_GAP_PER_BYTE = 64 };

/* MPI itself shows which bytes are data, by unpacking ones over zeros. */
static char *mark(MPI_Datatype type, size_t bytes, MPI_Aint true_lower, size_t span_bytes)
{
    char *marks =
        span_bytes <= MAX_GAP_BYTES + MAX_GAP_PER_BYTE * bytes ? calloc(span_bytes + 1, 1) : NULL;

    if (marks) {
        char *ones = memset(shim_allocate(bytes), 1, bytes);
        MPI_Datatype committed; /* as a member need not be */

        pmpi.Type_contiguous(1, type, &committed);
        pmpi.Type_commit(&committed);
        shim_unpack(ones, (void *)((MPI_Aint)marks - true_lower), 1, committed,
                    (struct shim_layout){.element_bytes = bytes});
        pmpi.Type_free(&committed);
        free(ones);
    }
    return marks;
}

bool shim_footprint_is_array(MPI_Datatype type)
{
    const struct shim_decoded *decoded = shim_layout_decoded(type);

    return decoded ? !decoded->has_addresses : !shim_type_has_addresses(type);
}

int shim_footprint_visit(MPI_Datatype type, size_t count, intptr_t address, shim_rows_fn *visit,
                         void *context)
{
    const struct shim_decoded *decoded = shim_layout_decoded(type);
    struct shim_decoded *own = NULL;

    if (!decoded && shim_type_is_predefined(type))
        decoded = own = shim_decode_unordered(type, mark);
    else if (!decoded)
        decoded = shim_layout_unordered(type, mark);
    if (!decoded)
        return core_fail(CORE_ERR_MEMORY,
                         "cannot find the pieces of a datatype that spans allocations: memory is "
                         "short, or they lie gigabytes apart inside a darray, a count past "
                         "INT_MAX, or over 16 levels of types; join them in the outermost type");

    struct shim_pattern pattern = shim_pattern_repeat(&decoded->pattern, count, decoded->extent);
    shim_rows_visit(&pattern, address, visit, context);
    shim_decoded_free(own);
    return CORE_OK;
}
