/*
 * Ranks that disagree may each wait for the other, so that no frame ever shows it. So a rank that
 * has waited long tells its two neighbours, through the coordinator, which call it is in. If any
 * ranks disagree, some neighbours do. A failure is told too, as not every link spreads one.
 */
#pragma once

#include "core/coord.h"
#include "core/engine.h"
#include "core/wait.h"

struct sched_note {
    struct core_excerpt excerpt;
    uint32_t group;
    int16_t failure;
    bool is_plea;
    char failure_text[CORE_MESSAGE_BYTES];
};

struct sched_lookout {
    struct core_watch watch;
    const struct core_engine *engine; /* for its ledger */
    struct core_coord *coord;         /* NULL if it carries no notes */
    const int *job_ranks;             /* of the team's ranks; NULL if they are the same */
    int *own_list;
    int rank, size;
    uint64_t since_ns, note_due_ns, listening_due_ns; /* of the current wait */
    struct sched_note failed;                         /* the first that told of a failure */
    /* Each may be NULL. The first runs whenever the neighbours are told. The second runs for a
     * rank of the group that has pleaded in this same call. */
    void (*on_long_wait)(struct sched_lookout *lookout);
    void (*on_plea)(struct sched_lookout *lookout, int rank);
};

/* Local. Without a `team` it does nothing. */
int sched_lookout_open(struct sched_lookout *lookout, const struct core_engine *engine,
                       const struct core_team *team);
void sched_lookout_close(struct sched_lookout *lookout);

/* It watches this thread's waits between the two. */
static inline void sched_lookout_begin(struct sched_lookout *lookout)
{
    if (lookout->coord)
        core_watch_push(&lookout->watch);
}

static inline void sched_lookout_end(struct sched_lookout *lookout)
{
    if (lookout->coord)
        core_watch_pop(&lookout->watch);
}

/* Tells a rank of the team that this one waits for it. */
void sched_lookout_plead(const struct sched_lookout *lookout, int rank);

/* Tells all of the failure that the ledger holds. */
void sched_lookout_spread(const struct sched_lookout *lookout, int status);
