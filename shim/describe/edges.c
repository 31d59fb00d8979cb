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

static int by_offset(const void *left, const void *right)
{
    ptrdiff_t first = ((const struct core_edge *)left)->offset_bytes,
              second = ((const struct core_edge *)right)->offset_bytes;

    return (first > second) - (first < second);
}

bool shim_edges_overlap(struct core_edge_list list)
{
    size_t count = (size_t)list.count, bytes = count * sizeof *list.items;
    struct core_edge *sorted = memcpy(shim_allocate(bytes), list.items, bytes);
    bool overlap = false;

    qsort(sorted, count, sizeof *sorted, by_offset);
    for (size_t i = 1; i < count; i++)
        overlap |=
            (size_t)(sorted[i].offset_bytes - sorted[i - 1].offset_bytes) < sorted[i - 1].bytes;
    free(sorted);
    return overlap;
}

bool shim_describe_derived(MPI_Datatype type, MPI_Count count, bool may_be_uncommitted,
                           struct shim_layout *out_layout)
{
    return shim_layout_of_derived(type, count, out_layout) ||
           (may_be_uncommitted && shim_layout_commit_for_gather(type) &&
            shim_layout_of_derived(type, count, out_layout));
}
