/* Ranks that are forked processes, each with the schedules over a real RDMA link. */
#pragma once

#include "sched/sched.h"
#include "tests/schedule/trial.h"
#include "tests/unit/board.h"

#include <infiniband/verbs.h>

/* What this rank has asked of the device. */
struct ranks_verbs {
    size_t sends, inline_sends, reads, read_bytes, largest_read_bytes, other_requests;
    size_t probes, registrations, queue_pairs;
    size_t further_reads;    /* not on the device that was opened first */
    struct ibv_ah_attr path; /* of the last connection */
};

struct ranks_self {
    struct core_team team;
    int rank, size;
    struct core_link *link;
    struct core_engine *engine;
    struct ranks_verbs verbs;
    _Atomic size_t *shared; /* the board's words */
};

extern struct ranks_self me;

/* Ends the rank, and so the job. */
#define REQUIRE(condition) ((condition) ? (void)0 : ranks_die(#condition, __FILE__, __LINE__))
_Noreturn void ranks_die(const char *what, const char *file, int line);

/*
 * Runs `body` on each rank, and returns main's exit status. A rank may be killed by SIGKILL. Rank i
 * takes word i, going round, of PGTEST_RDMA_DEVICES as its PGSHIM_RDMA_DEVICE. The device pretends
 * to send no more than PGTEST_RDMA_INLINE bytes inline, if that is set, and heeds flaky.h.
 */
int ranks_run(int size, void (*body)(char **arguments), char **arguments);

/* These two must succeed. */
void ranks_open(void);
void ranks_close(void);

/* Makes one call. A wrong result ends the job. */
int ranks_try(enum core_coll coll, size_t bytes, uint64_t seed);
