/*
 * Blocks that go straight from a rank to one on another host, over a link between all of a group's
 * ranks. Each has a frame before it, which says what call it belongs to (core/ledger.h).
 *
 * A lane deals with one peer, in both directions. Peers get lanes in the order of their sum with
 * this rank. So of all unfinished pairs, the one with the least sum has a lane at both ends. A
 * rank whose lanes are stuck opens more.
 */
#pragma once

#include "core/engine.h"
#include "core/link.h"
#include "core/scratch.h"
#include "group/roster.h"
#include "sched/lookout.h"

/* What a call need not do any more with a peer. */
enum { LEVELS_SENT = 1, LEVELS_RECEIVED = 2, LEVELS_DONE = LEVELS_SENT | LEVELS_RECEIVED };

/* The edges of `call` that lead to other hosts. */
struct levels_job {
    const struct core_call *call;
    const uint8_t *done; /* by rank; may be NULL */
    bool is_bundle;      /* it carries other ranks' blocks */
    bool is_optional;    /* peers that are long in coming are not waited for */
};

struct levels_tender {
    struct core_watch watch;
    struct levels_round *round;
};

/* One call's use of the post. It lives on the stack. */
struct levels_round {
    struct core_scratch scratch;
    struct levels_post *post;
    struct levels_tender tender;             /* advances the lanes while the rank waits elsewhere */
    struct levels_lane *busy, *idle;         /* lists */
    struct levels_lane *unused, *unused_end; /* in `scratch` */
    int busy_count, most_lanes;
    unsigned idle_polls;
    int misfit; /* CORE_ERR_TRUNCATED, once a block has not fitted */

    struct levels_job job;
    struct core_edge_list sends, recvs; /* the job's, up to their end or to where it began */
    int wrap_peer;                      /* where it began, until it has wrapped; then 0 */
    bool is_finishing, is_impatient;
    bool may_plead; /* this rank sends no bundles, though its peers may try to */

    /* While bundles are tried: the program's call, whose blocks a peer can still ask for. */
    const struct core_call *offered;
    uint8_t *offered_done;
};

struct levels_post {
    struct core_link *link; /* NULL if there is none */
    const struct core_engine *engine;
    const struct group_roster *roster;
    struct levels_round *round; /* NULL between calls */
    uint64_t id;                /* the group's; the link may still hold frames of an earlier one */
};

int levels_round_open(struct levels_post *post, struct levels_round *round);

/* Gives the call's status. After a failure, it has aborted the link. */
int levels_round_close(struct levels_round *round, int status);

/* One job at a time. Starting never waits. */
int levels_round_start(struct levels_round *round, struct levels_job job);
int levels_round_finish(struct levels_round *round);

static inline int levels_round_run(struct levels_round *round, struct levels_job job)
{
    int status = levels_round_start(round, job);

    return status == CORE_OK ? levels_round_finish(round) : status;
}

/* A rank that waits for blocks pleads with their senders, which may be waiting to bundle them. */
void levels_round_plead(const struct levels_round *round, const struct sched_lookout *lookout);
void levels_round_heed(struct levels_round *round, int peer);

/* Notes a block that does not fit its room. */
static inline void levels_round_check_fit(struct levels_round *round, const struct core_call *call,
                                          int sender, size_t sent_bytes, size_t room_bytes)
{
    if (!core_edges_fit(call->edges, sent_bytes, room_bytes))
        round->misfit =
            core_edges_misfit(core_ledger_call_name(round->post->engine->ledger), sender,
                              sent_bytes, round->post->roster->rank, room_bytes);
}
