#include "shim/requests/shelf.h"

#include <stdlib.h>

enum { LIST_COUNT = 4 };

struct shim_pending *shim_shelves[1 << SHIM_SHELF_BITS];

static bool is_predefined(MPI_Datatype type)
{
    return !type || shim_type_entry(type)->bytes > 0;
}

/* NULL where the call does not use one. */
static const int *list_of(const struct shim_args *args, int index)
{
    if (index < 2)
        return index == 0 ? args->counts : args->displacements;
    if (args->send == MPI_IN_PLACE)
        return NULL;
    return index == 2 ? args->send_counts : args->send_displacements;
}

/* Those of the other calls may be rubbish, or have another length. */
static bool has_plain_lists(const struct shim_args *args)
{
    return !args->is_large && !args->types && !core_coll_has_root(args->coll) &&
           !core_coll_has_neighbours(args->coll);
}

void shim_shelf_assign(struct shim_pending *pending, const struct shim_args *args)
{
    size_t size = (size_t)pending->comm->group.size;
    bool has_lists = core_coll_is_uneven(args->coll);

    if (!pending->plan.may_repeat || pending->hold || (has_lists && !has_plain_lists(args)) ||
        !is_predefined(args->type) ||
        (args->send != MPI_IN_PLACE && !is_predefined(args->send_type)) ||
        shim_world.mode != SHIM_PLAIN)
        return;
    pending->shelf = shim_shelf_of(args);
    pending->args = *args;
    if (!has_lists)
        return;

    int *copies = shim_scratch(&pending->plan.copies, CORE_SCRATCH_PLAN_COPIES,
                               LIST_COUNT * size * sizeof *copies);
    for (int index = 0; index < LIST_COUNT; index++)
        if (list_of(args, index))
            memcpy(copies + (size_t)index * size, list_of(args, index), size * sizeof *copies);
    pending->list_copies = copies;
}

bool shim_shelf_has_lists(const struct shim_pending *pending, const struct shim_args *args)
{
    size_t size = (size_t)pending->comm->group.size;
    int difference = args->is_large;

    for (int index = 0; index < LIST_COUNT && difference == 0; index++) {
        const int *list = list_of(args, index), *copy = pending->list_copies + (size_t)index * size;

        difference = !list != !list_of(&pending->args, index);
        for (size_t i = 0; list && i < size; i++)
            difference |= list[i] ^ copy[i];
    }
    return difference == 0;
}
