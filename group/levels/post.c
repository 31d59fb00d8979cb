#include "group/levels/post.h"

#include "core/clock.h"
#include "group/levels/lane.h"

#include <limits.h>
#include <stdlib.h>

enum {
    JOB_LANES = 32,
    MAX_LANES = JOB_LANES + 8, /* the rest are for peers that plead */
    PATIENCE_NS = 10 * 1000 * 1000,
};

_Static_assert(3 * MAX_LANES <= 2 * CORE_MAX_INFLIGHT, "a lane has three transfers under way");

int levels_round_open(struct levels_post *post, struct levels_round *round)
{
    size_t most = core_min((size_t)(post->roster->size - post->roster->local_count), MAX_LANES);

    round->post = post;
    round->lanes = (void *)core_scratch_take(
        &round->scratch, CORE_SCRATCH_FRAMES,
        most * (sizeof(struct levels_lane) + 2 * sizeof(struct levels_frame)));
    round->lane_count = round->busy_count = 0;
    round->misfit = CORE_OK;
    round->sends = round->recvs = (struct core_edge_list){0};
    round->wrap_peer = 0;
    round->may_plead = false;
    round->offered = NULL;
    post->round = round->lanes ? round : NULL;
    return round->lanes ? CORE_OK : CORE_ERR_MEMORY;
}

int levels_round_close(struct levels_round *round, int status)
{
    struct core_link *link = round->post->link;

    if (!core_status_is_in_step(status))
        link->ops->abort(link);
    for (int i = 0; i < round->lane_count; i++) {
        free(round->lanes[i].out.copy);
        free(round->lanes[i].in.copy);
    }
    core_scratch_give_back(&round->scratch);
    round->post->round = NULL;
    return status == CORE_OK ? round->misfit : status;
}

/* No peer has two, so one is left. The frames lie behind all the lanes. */
static struct levels_lane *take_lane(struct levels_round *round)
{
    const struct group_roster *roster = round->post->roster;
    struct levels_lane *lane = round->lanes;

    if (round->busy_count++ < round->lane_count) {
        while (lane->peer >= 0)
            lane++;
        return lane;
    }

    struct levels_frame *frames =
        (void *)(lane + core_min((size_t)(roster->size - roster->local_count), MAX_LANES));

    frames += 2 * (size_t)round->lane_count;
    lane += round->lane_count++;
    *lane = (struct levels_lane){.outgoing = frames, .incoming = frames + 1};
    return lane;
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

    while (status == CORE_OK && round->busy_count < JOB_LANES && has_more(round)) {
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

        if (sends.count > 0 || recvs.count > 0) {
            struct levels_lane *lane = take_lane(round);

            levels_lane_open(lane, peer, round->job, sends, recvs);
            status = levels_lane_advance(round, lane);
        }
    }
    return status;
}

int levels_round_start(struct levels_round *round, struct levels_job job)
{
    const struct group_roster *roster = round->post->roster;

    round->job = job;
    round->is_impatient = false;
    aim(round, (roster->size - roster->rank) % roster->size, roster->size);
    return fill_lanes(round);
}

int levels_round_advance(struct levels_round *round)
{
    struct core_link *link = round->post->link;
    int status = link->ops->progress(link);

    for (int i = 0; i < round->lane_count && status == CORE_OK; i++)
        if (round->lanes[i].peer >= 0)
            status = levels_lane_advance(round, &round->lanes[i]);
    return status == CORE_OK ? fill_lanes(round) : status;
}

/* It changes whenever a transfer does. */
static size_t mark_of(const struct levels_round *round)
{
    size_t mark = 0;

    for (int i = 0; i < round->lane_count; i++)
        mark += (size_t)round->lanes[i].peer + round->lanes[i].out.at + round->lanes[i].in.at;
    return mark;
}

int levels_round_finish(struct levels_round *round)
{
    struct core_wait wait = core_wait_for(-1);
    int status = CORE_OK;

    for (size_t last = 0, mark; status == CORE_OK && round->busy_count > 0; last = mark) {
        status = levels_round_advance(round);
        if ((mark = mark_of(round)) != last)
            wait = core_wait_for(-1);
        else if (status == CORE_OK && round->busy_count > 0)
            status = core_wait_step(&wait);
        if (round->job.is_optional && wait.since_ns != 0)
            round->is_impatient |= core_clock_ns() - wait.since_ns > PATIENCE_NS;
    }
    return status;
}

void levels_round_plead(const struct levels_round *round, const struct sched_lookout *lookout)
{
    for (int i = 0; round->may_plead && i < round->lane_count; i++)
        if (round->lanes[i].peer >= 0)
            sched_lookout_plead(lookout, round->lanes[i].peer);
}

void levels_round_heed(struct levels_round *round, int peer)
{
    if (!round->offered || round->offered->edges->is_matched || round->offered_done[peer] ||
        round->busy_count == MAX_LANES)
        return;
    for (int i = 0; i < round->lane_count; i++)
        if (round->lanes[i].peer == peer)
            return;
    levels_lane_serve(round, take_lane(round), peer);
}

void levels_round_check_fit(struct levels_round *round, const struct core_call *call, int sender,
                            size_t sent_bytes, size_t room_bytes)
{
    if (!core_edges_fit(call->edges, sent_bytes, room_bytes))
        round->misfit =
            core_edges_misfit(core_ledger_call_name(round->post->engine->ledger), sender,
                              sent_bytes, round->post->roster->rank, room_bytes);
}
