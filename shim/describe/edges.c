#include "shim/describe/edges.h"

#include <stdlib.h>

void shim_edge_room_make(struct shim_comm *comm)
{
    struct shim_degrees degrees =
        comm->topology ? comm->topology->degrees : (struct shim_degrees){0};
    size_t half_count =
        core_max((size_t)comm->group.size, core_max((size_t)degrees.sends, (size_t)degrees.recvs));
    struct shim_edge_room *room = shim_allocate(
        sizeof *room + 2 * half_count * (sizeof *room->items + sizeof *room->layouts));

    room->half_count = (int)half_count;
    room->layouts = (struct shim_layout *)(room->items + 2 * half_count);
    free(comm->edge_room);
    comm->edge_room = room;
}

static int compare_offsets(const void *first, const void *second)
{
    const struct core_edge *a = first, *b = second;

    return (a->offset_bytes > b->offset_bytes) - (a->offset_bytes < b->offset_bytes);
}

bool shim_edges_overlap(struct core_edge_list list)
{
    size_t bytes = (size_t)list.count * sizeof *list.items;
    struct core_scratch scratch;
    struct core_edge *sorted =
        memcpy(shim_scratch(&scratch, CORE_SCRATCH_PACKED, bytes), list.items, bytes);
    bool some_do = false;

    qsort(sorted, (size_t)list.count, sizeof *sorted, compare_offsets);
    for (int i = 1; i < list.count; i++)
        some_do |=
            sorted[i].offset_bytes < sorted[i - 1].offset_bytes + (ptrdiff_t)sorted[i - 1].bytes;
    core_scratch_give_back(&scratch);
    return some_do;
}

bool shim_describe_derived(MPI_Datatype type, MPI_Count count, bool may_be_uncommitted,
                           struct shim_layout *out_layout)
{
    return shim_layout_of_derived(type, count, out_layout) ||
           (may_be_uncommitted && shim_layout_commit_for_gather(type) &&
            shim_layout_of_derived(type, count, out_layout));
}
