#include "shim/requests/wrapper.h"

#include "shim/datatype/types.h"

static int attribute_key;
static _Thread_local bool has_died;

static int note_death(MPI_Datatype type, int key, void *value, void *extra)
{
    (void)type, (void)key, (void)value, (void)extra;
    has_died = true;
    return MPI_SUCCESS;
}

void shim_wrappers_start(void)
{
    if (pmpi.quirks.allgather_init_keeps_type)
        pmpi.Type_create_keyval(NULL, note_death, &attribute_key, NULL);
}

MPI_Datatype shim_wrapper_make(const struct shim_args *args)
{
    MPI_Datatype wrapper = 0;

    if (pmpi.quirks.allgather_init_keeps_type && args->coll == CORE_ALLGATHER &&
        shim_type_entry(args->type)->bytes == 0) {
        pmpi.Type_contiguous(1, args->type, &wrapper);
        pmpi.Type_commit(&wrapper);
        pmpi.Type_set_attr(wrapper, attribute_key, NULL);
    }
    return wrapper;
}

void shim_wrapper_end(MPI_Datatype wrapper)
{
    has_died = false;
    for (int i = 0; i < 2 && !has_died; i++)
        pmpi.Type_free(&(MPI_Datatype){wrapper});
}
