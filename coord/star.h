/*
 * The socket and bootstrap coordinators: each rank has one connection to a hub in rank 0.
 *
 * Use one in the process that opened it, after core_settings_load. It never calls MPI or
 * core_wait_step, so any thread will do. One thread at a time may exchange; the calls from
 * coord_star_fd on are safe beside it. Closing tells the others that this rank has not died, and
 * does nothing in a forked child.
 */
#pragma once

#include "coord/job.h"
#include "core/coord.h"

/* Collective, within PGSHIM_CONNECT_TIMEOUT. A rank or size that is unknown comes from rank 0. */
int coord_star_open(const struct coord_job *job, struct core_coord **out_coord);

/* The same, for the job that the environment describes. */
int coord_bootstrap_open(struct core_coord **out_coord);

/* Whether the coordinator is one of these. Only then do the calls below apply. */
bool coord_is_star(const struct core_coord *coord);

/* Collective. `mine` may have any size, which `sizes` gives for every rank; `all` gets them back to
 * back. Their sum is at most 16 MiB. */
int coord_star_allgatherv(struct core_coord *coord, const void *mine, void *all,
                          const size_t *sizes);

int coord_star_broadcast(struct core_coord *coord, void *buffer, size_t bytes, int root);

/* Readable when coord_star_check has news. Ask again after each check: it is -1 once there can be
 * none, as in a job of one, after a failure, or when rank 0 has closed. */
int coord_star_fd(struct core_coord *coord);

/*
 * Never waits for a peer. Fails, from then on, once a rank has died or aborted. Also fails if this
 * rank is in its group's call number `call` (from 1; 0 for none), and a rank stopped before that.
 */
int coord_star_check(struct core_coord *coord, uint64_t call);

/* Ends the job: every rank's next check or exchange fails with the message. */
void coord_star_abort(struct core_coord *coord, int exit_code, const char *message);

/* The same, for a failure that a peer caused. The peer may itself be reacting to a third rank, so
 * the hub waits a moment, and passes on a death or an abort instead if it hears of one. */
void coord_star_abort_for_peer(struct core_coord *coord, const char *message);

/* After a failure: the code that a rank gave to coord_star_abort, or 1. */
int coord_star_exit_code(struct core_coord *coord);

/* Tells the others that this rank has closed its group, after so many calls. */
void coord_star_stop(struct core_coord *coord, uint64_t calls);

/* Forgets those that stopped. For a new group, after its first exchange. */
void coord_star_resume(struct core_coord *coord);
