/*
 * Groups that come and go within one job, beside stock MPI. The job agrees once on where its ranks
 * are, and maps an arena on each host. After that a group on one host opens with no word between
 * its ranks, and any other with one vote.
 */
#pragma once

#include "group/fabric.h"
#include "shm/board/board.h"

struct group_seat {
    unsigned host : 31, has_gpu : 1;
};

struct group_job {
    int rank, size, host_count;
    bool has_gpu;
    bool has_card;                     /* RDMA works, even if it is slower */
    struct group_fabric fabric;        /* where it is taken */
    struct group_seat *seats;          /* of each rank */
    struct core_host_name *host_names; /* of each host, on rank 0 alone */
    int *neighbours;                   /* the ranks of this host, in the arena's order */
    int neighbour_count;
    struct shm_arena *arena;
    int arena_status; /* equal on all ranks */
    char arena_failure[CORE_MESSAGE_BYTES];
};

/* Collective. Without `sharing` it makes no arena. It is a success to find no room for one. */
int group_job_open(struct core_coord *coord, const struct shm_sharing *sharing,
                   struct group_job *out_job);

/* Both are local. The first is for ranks that are all on this host. With `is_flat`, the second
 * takes each rank for a host. */
int group_job_roster_here(const struct group_job *job, const int *arena_ranks, int rank, int size,
                          struct group_roster **out_roster);
int group_job_roster(const struct group_job *job, const int *job_ranks, int rank, int size,
                     bool is_flat, struct group_roster **out_roster);

/*
 * Opens the engine of a group that has its roster, and whose coordinator has its id. Collective,
 * but waits for nobody if the roster has one host. A joint fallback to stock MPI is a success.
 * `out_is_joint` says whether all ranks have a failure.
 */
int group_open(struct group *group, const struct group_job *job, bool *out_is_joint);

/* The same for the group of all ranks, which comes first. It finds out whether the job has RDMA,
 * and what for. */
int group_open_whole(struct group *group, struct group_job *job, bool *out_is_joint);

/* As shm_board_open, for a group whose route is `shm`. Its ranks give each board the same number.
 */
int group_open_board(const struct group *group, const struct group_job *job, uint64_t number,
                     struct shm_board **out_board);

/* For each call that a group has entered while it `is_unsettled`. Connects it once that pays. */
int group_connect_if_due(struct group *group, const struct group_job *job, enum core_coll coll);
