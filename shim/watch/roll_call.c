#include "shim/watch/roll_call.h"

#include "core/clock.h"
#include "shim/comm/mailbox.h"
#include "shim/world.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LISTEN_AFTER_S 0.01 /* shorter waits take no lock */
#define LISTEN_EVERY_NS (CORE_NS_PER_S / 50)
#define ANSWER_WITHIN_S 0.5
#define STAGGER_S 0.05
#define HUSH_S 3.0 /* how long a rank leaves the timeout to the one that asked it */

/* A question or its answer. Either says where its sender waits. */
struct note {
    uint64_t comm_id, call;
    uint32_t serial; /* of the roll call, among its asker's */
    int32_t coll;
    int32_t rank; /* in the asker's communicator, of the one who is asked */
    bool is_answer, at_gate, is_timeout;
    struct shim_call_name name;
};

/* A process holds one at a time. */
struct roll_call {
    struct shim_guard *asker;
    enum group_hang_stage stage;
    double until_s;
    uint32_t serial;
    bool *present;      /* by rank of the communicator: it is in this call, or past it */
    struct note astray; /* the answer of the lowest rank that waits elsewhere */
};

static struct core_place *places; /* of the world's ranks */
static struct shim_mailbox mailbox = SHIM_MAILBOX(SHIM_TAG_ROLL_CALL, struct note);

/* Guards the rest. Any waiting thread may take a note that concerns another. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct shim_guard *waiters;
static struct roll_call roll;

static struct note whereabouts(const struct shim_guard *guard)
{
    struct note note;

    memset(&note, 0, sizeof note);
    if (!guard->comm) {
        note.name = guard->describe ? guard->describe(guard->subject, NULL)
                                    : (struct shim_call_name){"MPI_Finalize"};
        return note;
    }
    note.comm_id = guard->comm->guard->id;
    note.call = guard->comm->guard->calls;
    note.coll = (int32_t)guard->coll;
    note.at_gate = guard->at_gate;
    note.name = shim_guard_name(guard->comm, CORE_BLOCKING, guard->coll);
    return note;
}

static bool is_same_call(const struct note *note, const struct shim_guard *guard)
{
    return guard->comm && note->comm_id == guard->comm->guard->id &&
           note->call == guard->comm->guard->calls && note->coll == (int32_t)guard->coll &&
           note->at_gate == guard->at_gate;
}

static void answer(const struct note *question, int world_rank)
{
    struct shim_guard *guard = waiters;

    for (struct shim_guard *other = waiters; other; other = other->next)
        if (other->comm && other->comm->guard->id == question->comm_id)
            guard = other;
    struct note note = whereabouts(guard);

    note.is_answer = true;
    note.serial = question->serial;
    note.rank = question->rank;
    shim_mailbox_post(&mailbox, &note, world_rank);
    /* The lowest rank that asks speaks for all in its call. */
    if (!is_same_call(question, guard) || (roll.asker == guard && shim_world.rank < world_rank))
        return;
    guard->timer.warned = true;
    if (question->is_timeout)
        guard->hushed_until_s = group_hang_seconds(&guard->timer, 0) + HUSH_S;
}

static void record(const struct note *note)
{
    if (!roll.asker || note->serial != roll.serial)
        return;
    const struct shim_guard_state *state = roll.asker->comm->guard;

    roll.present[note->rank] =
        is_same_call(note, roll.asker) || (note->comm_id == state->id && note->call > state->calls);
    if (!roll.present[note->rank] && (!roll.astray.is_answer || note->rank < roll.astray.rank))
        roll.astray = *note;
}

static void take_notes(void)
{
    static uint64_t due_ns;
    uint64_t now_ns = core_clock_ns();
    struct note note;
    int world_rank;

    if (now_ns < due_ns)
        return;
    due_ns = now_ns + LISTEN_EVERY_NS;
    while (shim_mailbox_take(&mailbox, &note, &world_rank)) {
        if (note.is_answer)
            record(&note);
        else if (waiters)
            answer(&note, world_rank);
    }
}

static void ask(struct shim_guard *guard, enum group_hang_stage stage, double seconds)
{
    const struct group *group = &guard->comm->group;
    struct note note = whereabouts(guard);

    roll = (struct roll_call){.asker = guard,
                              .stage = stage,
                              .until_s = seconds + ANSWER_WITHIN_S,
                              .serial = roll.serial + 1,
                              .present = shim_allocate((size_t)group->size)};
    note.serial = roll.serial;
    note.is_timeout = stage == GROUP_HANG_TIMEOUT;
    for (note.rank = 0; note.rank < group->size; note.rank++) {
        roll.present[note.rank] = note.rank == group->rank;
        if (note.rank != group->rank)
            shim_mailbox_post(&mailbox, &note, guard->comm->guard->world_ranks[note.rank]);
    }
}

static void end_roll_call(void)
{
    free(roll.present);
    roll.asker = NULL;
}

/* Marks world ranks. Shared memory knows best: it also sees a rank that has done its part of a
 * Bcast or a Reduce and left, which gives no answer. */
static bool mark_missing(const struct shim_guard *guard, bool *marks)
{
    const struct group *group = &guard->comm->group;
    const int *world_ranks = guard->comm->guard->world_ranks;
    bool engine_knows = !guard->at_gate && group->slots[guard->coll].run &&
                        !group_runs_on(group, guard->coll, CORE_ENGINE_ORDERED) &&
                        group->engine->ops->is_late;
    bool any = false;

    memset(marks, 0, (size_t)shim_world.size);
    for (int rank = 0; engine_knows && rank < group->size; rank++)
        any |= marks[world_ranks[rank]] = group->engine->ops->is_late(group->engine, rank);
    if (any)
        return true;
    for (int rank = 0; rank < group->size; rank++)
        any |= marks[world_ranks[rank]] = !roll.present[rank];
    return any;
}

static void name_missing(FILE *out, const struct shim_guard *guard)
{
    bool *marks = shim_allocate((size_t)shim_world.size);
    int astray = guard->comm->guard->world_ranks[roll.astray.rank];
    bool any = mark_missing(guard, marks), tells = roll.astray.is_answer && marks[astray];

    if (any)
        group_hang_list(out, places, marks, shim_world.size);
    else
        fputs("no rank in particular: all are in such a call. They may disagree on its arguments "
              "(try PGSHIM_VERIFY=1), or be on different duplicates of one communicator",
              out);
    if (tells)
        fprintf(out, "; rank %d is waiting in %s", astray, roll.astray.name.text);
    free(marks);
}

static void speak(struct shim_guard *guard)
{
    char whom[CORE_MESSAGE_BYTES] = "";
    FILE *out = fmemopen(whom, sizeof whom - 1, "w");

    if (out) {
        name_missing(out, guard);
        fclose(out);
    }
    if (group_hang_speak(&guard->timer, roll.stage,
                         shim_guard_name(guard->comm, CORE_BLOCKING, guard->coll).text,
                         whom) != CORE_OK)
        shim_world_stop(true);
}

/* Ranks fall due together. In the order 0, P/2, the odd multiples of P/4, ..., few of them ask
 * before one is heard, whichever are missing. */
static double stagger_s(const struct group *group)
{
    int levels = 32 - __builtin_clz((unsigned)group->size - 1);

    return STAGGER_S * (levels - __builtin_ctz((unsigned)group->rank | 1U << levels));
}

static void look_at_clock(struct shim_guard *guard, double seconds)
{
    enum group_hang_stage stage =
        group_hang_stage(&guard->timer, seconds - stagger_s(&guard->comm->group));

    if (seconds < guard->hushed_until_s)
        stage = GROUP_HANG_NOT_YET;
    if (roll.asker == guard && seconds >= roll.until_s) {
        if (stage >= roll.stage)
            speak(guard);
        end_roll_call();
    } else if (!roll.asker && stage != GROUP_HANG_NOT_YET) {
        ask(guard, stage, seconds);
    }
}

/* Shared memory says who is late for a request, so there is nobody to ask. */
static void look_at_request(struct shim_guard *guard, double seconds)
{
    enum group_hang_stage stage = group_hang_stage(&guard->timer, seconds);
    char whom[CORE_MESSAGE_BYTES] = "";

    if (stage == GROUP_HANG_NOT_YET)
        return;

    bool *marks = memset(shim_allocate((size_t)shim_world.size), 0, (size_t)shim_world.size);
    struct shim_call_name name = guard->describe(guard->subject, marks);
    FILE *out = fmemopen(whom, sizeof whom - 1, "w");

    if (out && memchr(marks, true, (size_t)shim_world.size))
        group_hang_list(out, places, marks, shim_world.size);
    else if (out)
        fputs("no rank in particular: all have started it", out);
    if (out)
        fclose(out);
    free(marks);
    if (group_hang_speak(&guard->timer, stage, name.text, whom) != CORE_OK)
        shim_world_stop(true);
}

static int check(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct shim_guard *guard = (struct shim_guard *)watch;
    double seconds = group_hang_seconds(&guard->timer, waited_ns);

    (void)wait;
    if (seconds < LISTEN_AFTER_S)
        return CORE_OK;
    pthread_mutex_lock(&lock);
    if (!guard->is_listed) {
        guard->is_listed = true;
        guard->next = waiters;
        waiters = guard;
    }
    take_notes();
    if (guard->comm)
        look_at_clock(guard, seconds);
    else if (guard->describe)
        look_at_request(guard, seconds);
    pthread_mutex_unlock(&lock);
    return CORE_OK;
}

void shim_roll_call_watch(struct shim_guard *guard)
{
    guard->watch.check = check;
    core_watch_push(&guard->watch);
}

void shim_roll_call_unwatch(struct shim_guard *guard)
{
    core_watch_pop(&guard->watch);
    guard->watch.check = NULL;
    if (!guard->is_listed)
        return;
    pthread_mutex_lock(&lock);
    struct shim_guard **link = &waiters;

    while (*link != guard)
        link = &(*link)->next;
    *link = guard->next;
    if (roll.asker == guard)
        end_roll_call();
    pthread_mutex_unlock(&lock);
}

void shim_roll_call_start(void)
{
    struct mpi_coord world;

    if (!group_hang_is_watched())
        return;
    places = shim_allocate((size_t)shim_world.size * sizeof *places);
    mpi_coord_init(&world, shim_world.comm);
    if (world.coord.ops->allgather(&world.coord, core_place_here(), places, sizeof *places) !=
        CORE_OK)
        shim_world_stop(true);
}

void shim_roll_call_finish(void)
{
    struct shim_guard finalize = {0};
    MPI_Request request;

    if (!group_hang_is_watched())
        return;
    /* Until all are here, tell those who ask that this rank has left for good. */
    shim_roll_call_watch(&finalize);
    if (mpi_complete(pmpi.Ibarrier(shim_world.comm, &request), &request, "meet in MPI_Finalize") !=
        CORE_OK)
        shim_world_stop(true);
    shim_roll_call_unwatch(&finalize);
    shim_mailbox_close(&mailbox);
    free(places);
}
