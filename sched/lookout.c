#include "sched/lookout.h"

#include "core/clock.h"

#include <stdlib.h>

#define FIRST_NOTE_NS (CORE_NS_PER_S / 2)
#define LISTEN_EVERY_NS (CORE_NS_PER_S / 20)

_Static_assert(sizeof(struct sched_note) <= CORE_NOTE_BYTES, "a coordinator must carry it");

static void tell(const struct sched_lookout *self, int rank, int failure, bool is_plea)
{
    const struct core_ledger *ledger = self->engine->ledger;
    struct sched_note note;

    memset(&note, 0, sizeof note);
    note.excerpt = core_ledger_excerpt(ledger);
    note.group = self->coord->group_count;
    note.failure = (int16_t)failure;
    note.is_plea = is_plea;
    if (failure != CORE_OK)
        memcpy(note.failure_text, ledger->history->failure_text, sizeof note.failure_text);
    self->coord->ops->tell(self->coord, self->job_ranks ? self->job_ranks[rank] : rank, &note,
                           sizeof note);
}

static int listen_to_peers(struct sched_lookout *self)
{
    const struct core_ledger *ledger = self->engine->ledger;
    struct sched_note note;
    int status = CORE_OK;

    while (status == CORE_OK && self->coord->ops->hear(self->coord, &note, sizeof note)) {
        if (note.group != self->coord->group_count)
            continue;
        status = core_ledger_compare_excerpt(ledger, &note.excerpt);
        note.failure_text[sizeof note.failure_text - 1] = '\0';
        if (self->failed.failure == CORE_OK)
            self->failed = note;
        if (status == CORE_OK && self->on_plea && note.is_plea &&
            note.excerpt.entries[1].number == (uint32_t)ledger->calls)
            self->on_plea(self, note.excerpt.rank);
    }

    const struct sched_note *failed = &self->failed;
    if (status != CORE_OK || failed->failure == CORE_OK ||
        (int32_t)((uint32_t)ledger->calls - failed->excerpt.entries[1].number) < 0)
        return status;
    return core_peer_failure(failed->failure, failed->excerpt.rank, failed->failure_text);
}

static int check(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct sched_lookout *self = (struct sched_lookout *)watch;

    if (wait->since_ns != self->since_ns) {
        self->since_ns = wait->since_ns;
        self->note_due_ns = FIRST_NOTE_NS;
        self->listening_due_ns = LISTEN_EVERY_NS;
    }
    if (waited_ns < self->listening_due_ns || waited_ns == 0)
        return CORE_OK;
    self->listening_due_ns = waited_ns + LISTEN_EVERY_NS;
    if (waited_ns >= self->note_due_ns) {
        /* Again and again, since a note may be lost, or come before its reader's call. */
        self->note_due_ns = 2 * waited_ns;
        tell(self, (self->rank + 1) % self->size, CORE_OK, false);
        if (self->size > 2)
            tell(self, (self->rank + self->size - 1) % self->size, CORE_OK, false);
        if (self->on_long_wait)
            self->on_long_wait(self);
    }
    return listen_to_peers(self);
}

int sched_lookout_open(struct sched_lookout *lookout, const struct core_engine *engine,
                       const struct core_team *team)
{
    *lookout = (struct sched_lookout){.watch.check = check, .engine = engine};
    if (!team || !team->coord->ops->tell)
        return CORE_OK;

    size_t list_bytes = (size_t)team->size * sizeof(int);

    lookout->coord = team->coord;
    lookout->job_ranks = team->job_ranks;
    lookout->rank = team->rank;
    lookout->size = team->size;
    if (team->job_ranks || !team->members)
        return CORE_OK;
    if (!(lookout->own_list = malloc(list_bytes)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the schedules");
    lookout->job_ranks = memcpy(lookout->own_list, team->members, list_bytes);
    return CORE_OK;
}

void sched_lookout_close(struct sched_lookout *lookout)
{
    free(lookout->own_list);
}

void sched_lookout_plead(const struct sched_lookout *lookout, int rank)
{
    tell(lookout, rank, CORE_OK, true);
}

void sched_lookout_spread(const struct sched_lookout *lookout, int status)
{
    /* A rank that was told leaves it to the one that told it. */
    if (!lookout->coord || lookout->failed.failure != CORE_OK)
        return;
    for (int distance = 1; distance < lookout->size; distance++)
        tell(lookout, (lookout->rank + distance) % lookout->size, status, false);
}
