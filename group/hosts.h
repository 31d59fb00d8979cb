/* Which ranks of a group share a host. A host's lowest rank is its leader. */
#pragma once

#include "core/coord.h"
#include "core/place.h"

/* Hosts are numbered in the order of their leaders. */
struct group_hosts {
    int host_count, widest; /* `widest` is the most ranks on one host */
    bool is_in_order;       /* each host's ranks are consecutive */
    int *host_of;           /* of each rank */
    int *local_of;          /* each rank's number on its host */
    int *leaders;           /* of each host */
    int *by_host;           /* all ranks, sorted by host and then by rank */
    int *first;             /* where each host starts in `by_host`, and then its end */
};

/* Local. It is one allocation: release it with free. */
int group_hosts_make(const struct core_place *places, int size, struct group_hosts **out_hosts);

/* The same, from an earlier `host_of`. */
int group_hosts_from(const int *host_of, int size, struct group_hosts **out_hosts);

static inline int group_hosts_width(const struct group_hosts *hosts, int host)
{
    return hosts->first[host + 1] - hosts->first[host];
}

/* The ranks of this rank's host. Valid as long as `hosts`. */
struct core_team group_hosts_host_team(const struct group_hosts *hosts, struct core_coord *coord);

/* The leaders, or no team on the other ranks. Valid as long as `hosts`. */
struct core_team group_hosts_leader_team(const struct group_hosts *hosts, struct core_coord *coord);
