/*
 * What a group remembers of where its ranks are: 8 bytes for each, and on a leader 4 for each host.
 * Duplicates share one.
 */
#pragma once

#include "core/coord.h"

#include <stdatomic.h>

/* A host's lowest ranks are its leaders. Leaders of the same number on all hosts make a team. */
enum { GROUP_MAX_LEADERS = 4 };

struct group_roster {
    _Atomic unsigned users;
    int rank, size;
    int host_count, widest; /* as in struct group_hosts */
    int leader_count;       /* on each host */
    int host;               /* this rank's */
    bool has_gpu;           /* some rank sees one */
    int local_rank, local_count;
    int *locals;      /* the ranks of this host */
    int *arena_ranks; /* theirs in the host's arena */
    int *host_of;     /* of each rank; NULL on one host */
    int *job_ranks;   /* of each rank; likewise */
    int *leaders;     /* the job ranks of this rank's team; NULL on one host, and unless it leads */
};

/* Local. `host_of` numbers the hosts in the order of their leaders, and is NULL for one host. The
 * caller fills in `arena_ranks`, `job_ranks`, `leaders` and `has_gpu`, if it has a use for them. */
int group_roster_make(const int *host_of, int rank, int size, struct group_roster **out_roster);

static inline struct group_roster *group_roster_share(struct group_roster *roster)
{
    atomic_fetch_add_explicit(&roster->users, 1, memory_order_relaxed);
    return roster;
}

void group_roster_release(struct group_roster *roster);

/* The number of one of this host's ranks among them. */
int group_roster_local_of(const struct group_roster *roster, int rank);

/* The place of `value` in an ascending list that holds it. */
int group_index_of(const int *list, int count, int value);
