#include "group/layout.h"

#include <stdlib.h>

/* Starts at the host of the rank before, which finds block and cyclic placements at once. */
static int find_host(const struct group_layout *layout, const struct core_place *places, int rank)
{
    for (int step = 0; step < layout->host_count; step++) {
        int host = (layout->host_of[rank - 1] + step) % layout->host_count;

        if (places[layout->leaders[host]].host == places[rank].host)
            return host;
    }
    return layout->host_count;
}

static int make(const struct core_place *places, const int *host_of, int size,
                struct group_layout **out_layout)
{
    struct group_layout *layout = calloc(1, sizeof *layout + (5 * (size_t)size + 1) * sizeof(int));

    if (!layout)
        return core_fail(CORE_ERR_MEMORY, "out of memory for the layout of %d ranks", size);
    layout->host_of = (int *)(layout + 1);
    layout->local_of = layout->host_of + size;
    layout->leaders = layout->local_of + size;
    layout->by_host = layout->leaders + size;
    layout->first = layout->by_host + size;

    /* Until they are summed up, `first` holds the hosts' widths, one place along. */
    for (int rank = 0; rank < size; rank++) {
        int host = places ? find_host(layout, places, rank) : host_of[rank];

        if (host == layout->host_count)
            layout->leaders[layout->host_count++] = rank;
        layout->host_of[rank] = host;
        layout->local_of[rank] = layout->first[host + 1]++;
    }
    for (int host = 0; host < layout->host_count; host++) {
        if (layout->first[host + 1] > layout->widest)
            layout->widest = layout->first[host + 1];
        layout->first[host + 1] += layout->first[host];
    }
    for (int rank = 0; rank < size; rank++)
        layout->by_host[layout->first[layout->host_of[rank]] + layout->local_of[rank]] = rank;
    *out_layout = layout;
    return CORE_OK;
}

int group_layout_make(const struct core_place *places, int size, struct group_layout **out_layout)
{
    return make(places, NULL, size, out_layout);
}

int group_layout_from(const int *host_of, int size, struct group_layout **out_layout)
{
    return make(NULL, host_of, size, out_layout);
}

struct core_team group_layout_host_team(const struct group_layout *layout, struct core_coord *coord)
{
    int host = layout->host_of[coord->rank];

    return (struct core_team){coord, layout->local_of[coord->rank],
                              group_layout_width(layout, host),
                              .members = layout->by_host + layout->first[host]};
}

struct core_team group_layout_leader_team(const struct group_layout *layout,
                                          struct core_coord *coord)
{
    if (layout->local_of[coord->rank] != 0)
        return (struct core_team){.coord = coord, .rank = -1};
    return (struct core_team){coord, layout->host_of[coord->rank], layout->host_count,
                              .members = layout->leaders};
}
