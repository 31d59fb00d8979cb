#include "group/levels/post.h"

#include "core/clock.h"
#include "group/levels/lane.h"

#include <limits.h>
#include <stdlib.h>

enum {
    FIRST_LANES = 32,
    STUCK_POLLS = 64, /* after so many in which nothing moves, a job takes twice the lanes */
    PATIENCE_NS = 10 * 1000 * 1000,
};

static int advance(struct levels_round *round);

/* Blocks for other hosts must not wait for a late rank of this one. */
static int tend(struct core_watch *watch, const struct core_wait *wait, uint64_t waited_ns)
{
    struct levels_round *round = ((struct levels_tender *)watch)->round;

    (void)wait, (void)waited_ns;
    return round->busy && !round->is_finishing ? advance(round) : CORE_OK;
}

int levels_round_open(struct levels_post *post, struct levels_round *round)
{
    size_t count = core_min((size_t)(post->roster->size - post->roster->local_count), FIRST_LANES);

    round->unused = (void *)core_scratch_take(&round->scratch, CORE_SCRATCH_FRAMES,
                                              count * sizeof *round->busy);
    if (!round->unused)
        return CORE_ERR_MEMORY;
    round->unused_end = round->unused + count;
    round->post = post;
    round->busy = round->idle = NULL;
    round->busy_count = 0;
    round->misfit = CORE_OK;
    round->sends = round->recvs = (struct core_edge_list){0};
    round->wrap_peer = 0;
    round->may_plead = round->is_finishing = false;
    round->offered = NULL;
    round->tender = (struct levels_tender){{.check = tend, .is_eager = true}, round};
    core_watch_push(&round->tender.watch);
    post->round = round;
    return CORE_OK;
}

static void free_lanes(struct levels_lane *lane)
{
    for (struct levels_lane *next; lane; lane = next) {
        next = lane->next;
        free(lane->out.copy);
        free(lane->in.copy);
        if (lane->is_allocated)
            free(lane);
    }
}

int levels_round_close(struct levels_round *round, int status)
{
    struct core_link *link = round->post->link;

    if (!core_status_is_in_step(status))
        link->ops->abort(link);
    core_watch_pop(&round->tender.watch);
    free_lanes(round->busy);
    free_lanes(round->idle);
    core_scratch_give_back(&round->scratch);
    round->post->round = NULL;
    return status == CORE_OK ? round->misfit : status;
}

/* Makes it the first of the busy ones. NULL, with a message, if memory is short. */
static struct levels_lane *take_lane(struct levels_round *round)
{
    struct levels_lane *lane = round->idle;

    if (lane) {
        round->idle = lane->next;
    } else {
        bool allocates = round->unused == round->unused_end;

        if (!(lane = allocates ? malloc(sizeof *lane) : round->unused++)) {
            core_error_set("out of memory for messages to %d ranks", round->busy_count);
            return NULL;
        }
        lane->is_allocated = allocates;
        lane->out = lane->in = (struct levels_way){0};
    }
    lane->next = round->busy;
    round->busy = lane;
    round->busy_count++;
    return lane;
}

/* Advances the lane at `place`, and takes it off the list once it is done. */
static int advance_lane(struct levels_round *round, struct levels_lane **place)
{
    struct levels_lane *lane = *place;
    int status = levels_lane_advance(round, lane);

    if (status == CORE_OK && levels_lane_is_done(lane)) {
        *place = lane->next;
        lane->next = round->idle;
        round->idle = lane;
        round->busy_count--;
    }
    return status;
}

static struct core_edge_list between(struct core_edge_list list, int first_peer, int end_peer)
{
    const struct core_edge *first = levels_edge_from(list, first_peer);

    return (struct core_edge_list){first, (int)(levels_edge_from(list, end_peer) - first)};
}

static void aim(struct levels_round *round, int first_peer, int end_peer)
{
    round->sends = between(round->job.call->edges->sends, first_peer, end_peer);
    round->recvs = between(round->job.call->edges->recvs, first_peer, end_peer);
    round->wrap_peer = first_peer;
}

static int first_peer_of(struct core_edge_list list)
{
    return list.count > 0 ? list.items->peer : INT_MAX;
}

/* Takes the peer's edges off the front of the list. */
static struct core_edge_list cut(struct core_edge_list *list, int peer, bool is_done)
{
    struct core_edge_list own = {list->items, 0};

    for (; first_peer_of(*list) == peer; list->items++, list->count--)
        own.count += !is_done;
    return own;
}

static bool has_more(const struct levels_round *round)
{
    return round->sends.count > 0 || round->recvs.count > 0 || round->wrap_peer > 0;
}

static int fill_lanes(struct levels_round *round)
{
    const struct group_roster *roster = round->post->roster;
    int status = CORE_OK;

    while (status == CORE_OK && has_more(round) && round->busy_count < round->most_lanes) {
        int to = first_peer_of(round->sends), from = first_peer_of(round->recvs);
        int peer = to < from ? to : from;

        if (peer == INT_MAX) {
            aim(round, 0, round->wrap_peer);
            continue;
        }

        unsigned done = roster->host_of[peer] == roster->host ? LEVELS_DONE
                        : round->job.done                     ? round->job.done[peer]
                                                              : 0U;
        struct core_edge_list sends = cut(&round->sends, peer, done & LEVELS_SENT),
                              recvs = cut(&round->recvs, peer, done & LEVELS_RECEIVED);

        if (sends.count == 0 && recvs.count == 0)
            continue;
        if (!take_lane(round))
            return CORE_ERR_MEMORY;
        levels_lane_open(round->busy, peer, round->job, sends, recvs);
        status = advance_lane(round, &round->busy);
    }
    return status;
}

int levels_round_start(struct levels_round *round, struct levels_job job)
{
    const struct group_roster *roster = round->post->roster;

    round->job = job;
    round->most_lanes = FIRST_LANES;
    round->idle_polls = 0;
    round->is_impatient = false;
    aim(round, (roster->size - roster->rank) % roster->size, roster->size);
    return fill_lanes(round);
}

static int advance(struct levels_round *round)
{
    struct core_link *link = round->post->link;
    int status = link->ops->progress(link);
    bool is_receiving = false;

    round->idle_polls++;
    for (struct levels_lane **place = &round->busy, *lane; status == CORE_OK && (lane = *place);) {
        size_t before = lane->out.at + lane->in.at;

        status = advance_lane(round, place);
        if (*place != lane || lane->out.at + lane->in.at != before)
            round->idle_polls = 0;
        if (*place == lane) {
            is_receiving |= lane->in.state == LEVELS_IN_BLOCK;
            place = &lane->next;
        }
    }
    /* The peers that hold the lanes may be waiting for one that has none. */
    if (round->idle_polls % STUCK_POLLS == STUCK_POLLS - 1 && !is_receiving && has_more(round))
        round->most_lanes = 2 * round->busy_count;
    return status == CORE_OK ? fill_lanes(round) : status;
}

int levels_round_finish(struct levels_round *round)
{
    struct core_wait wait = core_wait_for(-1);
    int status = CORE_OK;

    round->is_finishing = true;
    while (status == CORE_OK && round->busy && (status = advance(round)) == CORE_OK) {
        if (round->idle_polls == 0)
            wait = core_wait_for(-1);
        else if (core_link_rests(round->post->link, round->idle_polls))
            status = core_wait_step(&wait);
        if (round->job.is_optional && wait.since_ns != 0)
            round->is_impatient |= core_clock_ns() - wait.since_ns > PATIENCE_NS;
    }
    round->is_finishing = false;
    return status;
}

void levels_round_plead(const struct levels_round *round, const struct sched_lookout *lookout)
{
    for (const struct levels_lane *lane = round->busy; round->may_plead && lane; lane = lane->next)
        sched_lookout_plead(lookout, lane->peer);
}

/* A plea that cannot be served comes again. */
void levels_round_heed(struct levels_round *round, int peer)
{
    if (!round->offered || round->offered->edges->is_matched || round->offered_done[peer])
        return;
    for (const struct levels_lane *lane = round->busy; lane; lane = lane->next)
        if (lane->peer == peer)
            return;
    if (take_lane(round))
        levels_lane_serve(round, round->busy, peer);
}
