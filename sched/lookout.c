/*
 * Ranks that disagree may each wait for the other, so that no frame ever shows it. So a rank that
 * has waited long tells its two neighbours, through the coordinator, which call it is in. If any
 * ranks disagree, some neighbours do. A failure is told too, as not every link spreads one.
 */
#include "sched/steps.h"

#include "core/clock.h"

#include <stdlib.h>

#define FIRST_NOTE_NS (CORE_NS_PER_S / 2)
#define LISTEN_EVERY_NS (CORE_NS_PER_S / 20)

_Static_assert(sizeof(struct sched_note) <= CORE_NOTE_BYTES, "a coordinator must carry it");

static void tell(const struct sched_engine *self, int rank, int failure)
{
    struct core_coord *coord = self->lookout.coord;
    const struct core_ledger *ledger = self->engine.ledger;
    struct sched_note note = {
        .excerpt = core_ledger_excerpt(ledger), .group = coord->group_count, .failure = failure};

    if (failure != CORE_OK)
        memcpy(note.failure_text, ledger->history->failure_text, sizeof note.failure_text);
    coord->ops->tell(coord, self->lookout.job_ranks ? self->lookout.job_ranks[rank] : rank, &note,
                     sizeof note);
}

static int listen_to_peers(struct sched_engine *self)
{
    struct sched_lookout *lookout = &self->lookout;
    struct sched_note note;
    int status = CORE_OK;

    while (status == CORE_OK && lookout->coord->ops->hear(lookout->coord, &note, sizeof note)) {
        if (note.group != lookout->coord->group_count)
            continue;
        status = core_ledger_compare_excerpt(self->engine.ledger, &note.excerpt);
        note.failure_text[sizeof note.failure_text - 1] = '\0';
        if (lookout->failed.failure == CORE_OK)
            lookout->failed = note;
    }

    const struct sched_note *failed = &lookout->failed;
    if (status != CORE_OK || failed->failure == CORE_OK ||
        (int32_t)((uint32_t)self->engine.ledger->calls - failed->excerpt.entries[1].number) < 0)
        return status;
    return core_peer_failure(failed->failure, failed->excerpt.rank, failed->failure_text);
}

static int check(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct sched_engine *self =
        (struct sched_engine *)((char *)watch - offsetof(struct sched_engine, lookout.watch));
    struct sched_lookout *lookout = &self->lookout;

    (void)wait;
    if (waited_ns >= lookout->note_due_ns) {
        /* Again and again, since a note may be lost, or come before its reader's call. */
        lookout->note_due_ns = 2 * waited_ns;
        tell(self, sched_peer(self, 1), CORE_OK);
        if (self->size > 2)
            tell(self, sched_peer(self, -1), CORE_OK);
    }
    if (waited_ns < lookout->listening_due_ns)
        return CORE_OK;
    lookout->listening_due_ns = waited_ns + LISTEN_EVERY_NS;
    return listen_to_peers(self);
}

int sched_lookout_open(struct sched_engine *self, const struct core_team *team)
{
    size_t list_bytes = (size_t)self->size * sizeof(int);

    if (!team || !team->coord->ops->tell)
        return CORE_OK;
    self->lookout = (struct sched_lookout){
        .watch.check = check, .coord = team->coord, .job_ranks = team->job_ranks};
    if (team->job_ranks || !team->members)
        return CORE_OK;
    if (!(self->lookout.own_list = malloc(list_bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    self->lookout.job_ranks = memcpy(self->lookout.own_list, team->members, list_bytes);
    return CORE_OK;
}

void sched_lookout_begin(struct sched_engine *self)
{
    self->lookout.note_due_ns = FIRST_NOTE_NS;
    self->lookout.listening_due_ns = LISTEN_EVERY_NS;
    if (self->lookout.coord)
        core_watch_push(&self->lookout.watch);
}

void sched_lookout_end(struct sched_engine *self)
{
    if (self->lookout.coord)
        core_watch_pop(&self->lookout.watch);
}

void sched_lookout_close(struct sched_engine *self)
{
    free(self->lookout.own_list);
}

void sched_lookout_spread(struct sched_engine *self, int status)
{
    /* A rank that was told leaves it to the one that told it. */
    for (int distance = 1;
         self->lookout.coord && self->lookout.failed.failure == CORE_OK && distance < self->size;
         distance++)
        tell(self, sched_peer(self, distance), status);
}
