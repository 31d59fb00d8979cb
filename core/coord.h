/* How ranks swap a few bytes before an engine exists. */
#pragma once

#include "core/status.h"

#define CORE_NOTE_BYTES (64 + CORE_MESSAGE_BYTES)

struct core_coord;

struct core_coord_ops {
    /* Collective. `all` gets `bytes` from each rank, in rank order. */
    int (*allgather)(struct core_coord *coord, const void *mine, void *all, size_t bytes);
    /* Collective. Every rank gets the OR of all ranks' words. Missing if it is no cheaper. */
    int (*unite)(struct core_coord *coord, uint64_t *words, size_t count);
    /*
     * Both or neither are missing. `tell` passes a note of at most CORE_NOTE_BYTES to one rank of
     * the job, at best effort, and never waits for that rank. `hear` takes a note that has come,
     * cut or padded with zeros to `bytes`, and never waits. Any thread may call them, even beside
     * an exchange. A sender's later note may replace its earlier one; a note may outlive the
     * sender's group.
     */
    void (*tell)(struct core_coord *coord, int rank, const void *note, size_t bytes);
    bool (*hear)(struct core_coord *coord, void *out_note, size_t bytes);
    /* Missing if there is nothing to release. */
    void (*close)(struct core_coord *coord);
};

/* A coordinator's own state embeds this first. */
struct core_coord {
    const struct core_coord_ops *ops;
    int rank, size;
    uint32_t group_count; /* that have used it so far; tells their notes apart */
    uint64_t id;          /* where a job has many: equal on all ranks, and no other's among them */
};

/*
 * The ranks that one engine serves: one host's, or the leaders. Set-up makes no coordinator for
 * them. Instead all ranks of `coord` open their engines together, each with its own team, and a
 * rank in no team (size 0) just takes part in the exchanges.
 */
struct core_team {
    struct core_coord *coord;
    int rank, size;
    const int *members; /* the rank in `coord` of each; NULL if the team is all of `coord` */
    /* The rank in the job of each, if `coord` is not the job's. It outlives what the team opens. */
    const int *job_ranks;
};

static inline int core_team_member(const struct core_team *team, int rank)
{
    return team->members ? team->members[rank] : rank;
}

/*
 * Collective over the coordinator: a vote that also carries `bytes` (maybe 0) from each rank. If
 * every rank brings CORE_OK, `all` gets the team's records. Otherwise every rank gets the status
 * and message of the lowest rank that failed, and `all` is left alone, so it may then be NULL.
 */
int core_team_exchange(const struct core_team *team, int status, const void *mine, void *all,
                       size_t bytes);

static inline int core_team_vote(const struct core_team *team, int status)
{
    return core_team_exchange(team, status, NULL, NULL, 0);
}

/* Whether this thread's last exchange failed on this rank alone, which leaves the others waiting:
 * falling back is then impossible, and the job must stop. */
bool core_team_out_of_step(void);
