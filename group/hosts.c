#include "group/hosts.h"

#include <stdlib.h>

/* Starts at the host of the rank before, which finds block and cyclic placements at once. */
static int find_host(const struct group_hosts *hosts, const struct core_place *places, int rank)
{
    for (int step = 0; step < hosts->host_count; step++) {
        int host = (hosts->host_of[rank - 1] + step) % hosts->host_count;

        if (places[hosts->leaders[host]].host == places[rank].host)
            return host;
    }
    return hosts->host_count;
}

static int make(const struct core_place *places, const int *host_of, int size,
                struct group_hosts **out_hosts)
{
    struct group_hosts *hosts = calloc(1, sizeof *hosts + (5 * (size_t)size + 1) * sizeof(int));

    if (!hosts)
        return core_fail(CORE_ERR_MEMORY, "out of memory for the hosts of %d ranks", size);
    hosts->host_of = (int *)(hosts + 1);
    hosts->local_of = hosts->host_of + size;
    hosts->leaders = hosts->local_of + size;
    hosts->by_host = hosts->leaders + size;
    hosts->first = hosts->by_host + size;

    /* Until they are summed up, `first` holds the hosts' widths, one place along. */
    for (int rank = 0; rank < size; rank++) {
        int host = places ? find_host(hosts, places, rank) : host_of[rank];

        if (host == hosts->host_count)
            hosts->leaders[hosts->host_count++] = rank;
        hosts->host_of[rank] = host;
        hosts->local_of[rank] = hosts->first[host + 1]++;
    }
    for (int host = 0; host < hosts->host_count; host++) {
        if (hosts->first[host + 1] > hosts->widest)
            hosts->widest = hosts->first[host + 1];
        hosts->first[host + 1] += hosts->first[host];
    }
    hosts->is_in_order = true;
    for (int rank = 0; rank < size; rank++) {
        int place = hosts->first[hosts->host_of[rank]] + hosts->local_of[rank];

        hosts->by_host[place] = rank;
        hosts->is_in_order &= place == rank;
    }
    *out_hosts = hosts;
    return CORE_OK;
}

int group_hosts_make(const struct core_place *places, int size, struct group_hosts **out_hosts)
{
    return make(places, NULL, size, out_hosts);
}

int group_hosts_from(const int *host_of, int size, struct group_hosts **out_hosts)
{
    return make(NULL, host_of, size, out_hosts);
}

struct core_team group_hosts_host_team(const struct group_hosts *hosts, struct core_coord *coord)
{
    int host = hosts->host_of[coord->rank];

    return (struct core_team){coord, hosts->local_of[coord->rank], group_hosts_width(hosts, host),
                              .members = hosts->by_host + hosts->first[host]};
}

struct core_team group_hosts_leader_team(const struct group_hosts *hosts, struct core_coord *coord)
{
    if (hosts->local_of[coord->rank] != 0)
        return (struct core_team){.coord = coord, .rank = -1};
    return (struct core_team){coord, hosts->host_of[coord->rank], hosts->host_count,
                              .members = hosts->leaders};
}
