/*
 * Ranks that disagree may each wait for the other, so that no frame ever shows it. So a rank that
 * has waited long tells its two neighbours, through the coordinator, which call it is in. If any
 * ranks disagree, some neighbours do. A failure is told too, as not every link spreads one.
 */
#include "core/schedule_steps.h"

#include "core/clock.h"

#include <stdlib.h>

#define FIRST_NOTE_NS (CORE_NS_PER_S / 2)
#define LISTEN_EVERY_NS (CORE_NS_PER_S / 20)

struct note {
    struct core_excerpt excerpt;
    int32_t failure;
    uint32_t group;
};

static void tell(const struct core_schedule *self, int rank, int failure)
{
    struct core_coord *coord = self->lookout.coord;
    struct note note = {core_ledger_excerpt(self->engine.ledger), failure, coord->group_count};

    coord->ops->tell(coord, self->lookout.members ? self->lookout.members[rank] : rank, &note,
                     sizeof note);
}

static int listen_to_peers(struct core_schedule *self)
{
    struct core_lookout *lookout = &self->lookout;
    struct note note;
    int status = CORE_OK;

    while (status == CORE_OK && lookout->coord->ops->hear(lookout->coord, &note, sizeof note)) {
        if (note.group != lookout->coord->group_count)
            continue;
        status = core_ledger_compare_excerpt(self->engine.ledger, &note.excerpt);
        if (note.failure != CORE_OK && lookout->failure == CORE_OK) {
            lookout->failure = note.failure;
            lookout->failed = note.excerpt;
        }
    }

    const struct core_entry *failed = &lookout->failed.entries[1];
    if (status != CORE_OK || lookout->failure == CORE_OK ||
        (int32_t)((uint32_t)self->engine.ledger->calls - failed->number) < 0)
        return status;
    return core_fail(lookout->failure, "rank %d has failed in %s; see its message",
                     lookout->failed.rank, core_claim_words(&failed->claim).text);
}

static int check(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct core_schedule *self =
        (struct core_schedule *)((char *)watch - offsetof(struct core_schedule, lookout.watch));
    struct core_lookout *lookout = &self->lookout;

    (void)wait;
    if (waited_ns >= lookout->note_due_ns) {
        /* Again and again, since a note may be lost, or come before its reader's call. */
        lookout->note_due_ns = 2 * waited_ns;
        tell(self, core_schedule_peer(self, 1), CORE_OK);
        if (self->size > 2)
            tell(self, core_schedule_peer(self, -1), CORE_OK);
    }
    if (waited_ns < lookout->listening_due_ns)
        return CORE_OK;
    lookout->listening_due_ns = waited_ns + LISTEN_EVERY_NS;
    return listen_to_peers(self);
}

int core_lookout_open(struct core_schedule *self, const struct core_team *team)
{
    size_t list_bytes = (size_t)self->size * sizeof(int);

    if (!team || !team->coord->ops->tell)
        return CORE_OK;
    self->lookout = (struct core_lookout){.watch.check = check, .coord = team->coord};
    if (!team->members)
        return CORE_OK;
    if (!(self->lookout.members = malloc(list_bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    memcpy(self->lookout.members, team->members, list_bytes);
    return CORE_OK;
}

void core_lookout_begin(struct core_schedule *self)
{
    self->lookout.note_due_ns = FIRST_NOTE_NS;
    self->lookout.listening_due_ns = LISTEN_EVERY_NS;
    if (self->lookout.coord)
        core_watch_push(&self->lookout.watch);
}

void core_lookout_end(struct core_schedule *self)
{
    if (self->lookout.coord)
        core_watch_pop(&self->lookout.watch);
}

void core_lookout_close(struct core_schedule *self)
{
    free(self->lookout.members);
}

void core_lookout_spread(struct core_schedule *self, int status)
{
    /* A rank that was told leaves it to the one that told it. */
    for (int distance = 1;
         self->lookout.coord && self->lookout.failure == CORE_OK && distance < self->size;
         distance++)
        tell(self, core_schedule_peer(self, distance), status);
}
