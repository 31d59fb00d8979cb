#include "group/levels/lane.h"

#include <stdlib.h>

/* Bounds the copies, and what MPI must count. */
enum { PIECE_BYTES = 4 * CORE_MIB };

const struct core_edge *levels_edge_from(struct core_edge_list list, int peer)
{
    int low = 0;

    for (int high = list.count, middle; low < high;) {
        middle = (low + high) / 2;
        if (list.items[middle].peer < peer)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? list.items + low : list.items;
}

static void open_way(struct levels_way *way, struct core_edge_list list)
{
    way->edge = list.items;
    way->end = list.count > 0 ? list.items + list.count : list.items;
    way->state = LEVELS_IDLE;
}

void levels_lane_open(struct levels_lane *lane, int peer, struct levels_job job,
                      struct core_edge_list sends, struct core_edge_list recvs)
{
    lane->peer = peer;
    lane->job = job;
    lane->is_in_place =
        sends.count == 1 && recvs.count == 1 &&
        core_edge_at(job.call->send, sends.items) == core_edge_at(job.call->recv, recvs.items);
    open_way(&lane->out, sends);
    open_way(&lane->in, recvs);
}

void levels_lane_serve(struct levels_round *round, struct levels_lane *lane, int peer)
{
    const struct core_edges *edges = round->offered->edges;

    round->offered_done[peer] = LEVELS_DONE;
    levels_lane_open(lane, peer, (struct levels_job){.call = round->offered},
                     (struct core_edge_list){levels_edge_from(edges->sends, peer), 1},
                     (struct core_edge_list){levels_edge_from(edges->recvs, peer), 1});
}

static int reserve_copy(struct levels_way *way, size_t bytes)
{
    if (bytes > way->copy_bytes) {
        free(way->copy);
        way->copy_bytes = (way->copy = malloc(bytes)) ? bytes : 0;
    }
    return way->copy ? CORE_OK
                     : core_fail(CORE_ERR_MEMORY, "out of memory for a copy of %zu bytes", bytes);
}

static size_t rider_bytes(const struct levels_post *post)
{
    return core_min(core_link_rider_bytes(post->link), LEVELS_MAX_RIDER_BYTES);
}

/* What a block's frame carries of it. Two messages of the longest kind need no handshake in MPI. */
static size_t riding_bytes(const struct levels_post *post, size_t bytes)
{
    size_t room = rider_bytes(post);

    if (bytes <= room)
        return bytes;
    return room == LEVELS_MAX_RIDER_BYTES && bytes <= 2 * room ? room : 0;
}

static int send(struct core_link *link, struct core_transfer *transfer, int peer, void *buffer,
                size_t bytes)
{
    *transfer = (struct core_transfer){.peer = peer, .buffer = buffer, .bytes = bytes};
    return link->ops->send(link, transfer);
}

static int send_frame(const struct levels_post *post, struct levels_lane *lane)
{
    const struct core_ledger *ledger = post->engine->ledger;
    struct levels_frame *frame = &lane->outgoing;
    struct levels_way *out = &lane->out;

    frame->excerpt = core_ledger_excerpt(ledger);
    frame->group = post->id;
    /* Outside a bundle, dissent is only this host's vote against bundles. */
    frame->news =
        (uint16_t)(ledger->news & (lane->job.is_bundle ? ~0U : ~(unsigned)CORE_NEWS_DISSENT));
    frame->is_bundle = lane->job.is_bundle;
    frame->bytes = out->edge->bytes;
    out->state = LEVELS_IN_BLOCK;
    out->at = riding_bytes(post, frame->bytes);
    out->piece.done = true;
    core_edge_take(lane->job.call, out->edge, 0, frame->payload, out->at);
    return send(post->link, &out->frame, lane->peer, frame,
                offsetof(struct levels_frame, payload) + out->at);
}

static int send_piece(const struct levels_post *post, struct levels_lane *lane)
{
    const struct core_call *call = lane->job.call;
    struct levels_way *out = &lane->out;
    size_t bytes = core_piece(out->edge->bytes, out->at, PIECE_BYTES);
    char *piece = core_edge_at(call->send, out->edge) + out->at;

    if (lane->is_in_place || (call->mover && call->mover->take)) {
        int status = reserve_copy(out, bytes);

        if (status != CORE_OK)
            return status;
        core_edge_take(call, out->edge, out->at, piece = out->copy, bytes);
    }
    out->at += bytes;
    return send(post->link, &out->piece, lane->peer, piece, bytes);
}

static int advance_out(const struct levels_post *post, struct levels_lane *lane)
{
    struct levels_way *out = &lane->out;
    int status = CORE_OK;

    while (status == CORE_OK && out->edge < out->end) {
        if (out->state == LEVELS_IDLE) {
            status = send_frame(post, lane);
        } else if (out->piece.done && out->at < out->edge->bytes) {
            status = send_piece(post, lane);
        } else if (out->piece.done && out->frame.done) {
            out->state = LEVELS_IDLE;
            out->edge++;
        } else {
            break;
        }
    }
    return status;
}

static int await_frame(const struct levels_post *post, struct levels_lane *lane)
{
    lane->in.state = LEVELS_AT_FRAME;
    lane->in.frame =
        (struct core_transfer){.peer = lane->peer,
                               .buffer = &lane->incoming,
                               .bytes = offsetof(struct levels_frame, payload) + rider_bytes(post),
                               .may_be_shorter = true};
    return post->link->ops->recv(post->link, &lane->in.frame);
}

static size_t room_bytes(const struct levels_lane *lane)
{
    return lane->is_wanted ? lane->in.edge->bytes : 0;
}

static void keep(const struct levels_lane *lane, size_t at, const void *piece, size_t bytes)
{
    core_edge_put(lane->job.call, lane->in.edge, at, piece,
                  core_piece(room_bytes(lane), at, bytes));
}

/* In calls; negative for a frame of a later one. */
static int32_t age_of(const struct levels_post *post, const struct levels_frame *frame)
{
    uint32_t calls = (uint32_t)post->engine->ledger->calls;

    return frame->group == post->id ? (int32_t)(calls - frame->excerpt.entries[1].number)
                                    : INT32_MAX;
}

static int check_order(const struct levels_post *post, const struct levels_frame *frame)
{
    const struct core_ledger *ledger = post->engine->ledger;
    int status =
        frame->group == post->id ? core_ledger_compare_excerpt(ledger, &frame->excerpt) : CORE_OK;

    if (status != CORE_OK || age_of(post, frame) >= 0)
        return status;
    return core_fail(CORE_ERR_ARGUMENT,
                     "ranks disagree: rank %d calls %s with room for a block, but rank %d has gone "
                     "on without sending one",
                     ledger->history->rank, core_ledger_call_name(ledger), frame->excerpt.rank);
}

/* Whether stock MPI would hand this call the block of an earlier one. */
static bool is_lost_block(const struct levels_post *post, const struct levels_frame *frame)
{
    return frame->group == post->id && !frame->is_bundle && frame->bytes > 0 &&
           frame->excerpt.entries[1].claim.coll ==
               core_ledger_excerpt(post->engine->ledger).entries[1].claim.coll;
}

/* What an earlier call has left is dropped, as is a bundle for a rank that has not joined in. */
static void read_frame(struct levels_round *round, struct levels_lane *lane)
{
    struct core_ledger *ledger = round->post->engine->ledger;
    const struct levels_frame *frame = &lane->incoming;

    lane->is_wanted = age_of(round->post, frame) == 0 && frame->is_bundle == lane->job.is_bundle;
    if (lane->is_wanted) {
        ledger->news |= frame->news;
        levels_round_check_fit(round, lane->job.call, lane->peer, frame->bytes, room_bytes(lane));
    } else if (is_lost_block(round->post, frame)) {
        round->misfit = core_fail(CORE_ERR_TRUNCATED,
                                  "ranks disagree: in an earlier %s, rank %d has sent a block, "
                                  "but rank %d had no room for one",
                                  core_ledger_call_name(ledger), lane->peer, ledger->history->rank);
    }
    lane->in.state = LEVELS_IN_BLOCK;
    lane->in.at = riding_bytes(round->post, frame->bytes);
    lane->in.piece = (struct core_transfer){.done = true};
    keep(lane, 0, frame->payload, lane->in.at);
}

static int receive_piece(const struct levels_post *post, struct levels_lane *lane, size_t bytes)
{
    const struct core_call *call = lane->job.call;
    struct levels_way *in = &lane->in;
    char *piece = core_edge_at(call->recv, in->edge) + in->at;

    in->at += bytes;
    if (in->at > room_bytes(lane) || (call->mover && call->mover->put)) {
        int status = reserve_copy(in, bytes);

        if (status != CORE_OK)
            return status;
        piece = in->copy;
    }
    in->piece = (struct core_transfer){.peer = lane->peer, .buffer = piece, .bytes = bytes};
    return post->link->ops->recv(post->link, &in->piece);
}

/* In place, whether what lies before `end` has been sent or copied. */
static bool may_overwrite(const struct levels_lane *lane, size_t end)
{
    const struct levels_way *out = &lane->out;

    return !lane->is_in_place || !lane->is_wanted || out->edge == out->end ||
           out->at >= core_min(end, out->edge->bytes);
}

/* Each step says whether the way has moved on. */
static int step_when_idle(struct levels_round *round, struct levels_lane *lane, bool *out_has_moved)
{
    struct levels_post *post = round->post;

    if (!lane->job.is_optional || post->link->ops->has_message(post->link, lane->peer))
        return await_frame(post, lane);
    if ((*out_has_moved = round->is_impatient))
        lane->in.edge++;
    return CORE_OK;
}

static int step_at_frame(struct levels_round *round, struct levels_lane *lane, bool *out_has_moved)
{
    const struct levels_frame *frame = &lane->incoming;

    if (!(*out_has_moved = lane->in.frame.done))
        return CORE_OK;

    int status = check_order(round->post, frame);

    /* The peer's host does not bundle, and this is its own block. */
    if (status == CORE_OK && lane->job.is_bundle && !frame->is_bundle &&
        age_of(round->post, frame) == 0 && round->offered) {
        if (!(*out_has_moved = lane->out.edge == lane->out.end))
            return CORE_OK;
        levels_lane_serve(round, lane, lane->peer);
        status = advance_out(round->post, lane);
    }
    if (status == CORE_OK)
        read_frame(round, lane);
    return status;
}

static int step_in_block(const struct levels_post *post, struct levels_lane *lane,
                         bool *out_has_moved)
{
    struct levels_way *in = &lane->in;
    size_t bytes = core_piece(lane->incoming.bytes, in->at, PIECE_BYTES);

    if (!(*out_has_moved = in->piece.done && may_overwrite(lane, in->at + bytes)))
        return CORE_OK;
    if (in->piece.bytes > 0 && in->piece.buffer == in->copy)
        keep(lane, in->at - in->piece.bytes, in->copy, in->piece.bytes);
    if (bytes > 0)
        return receive_piece(post, lane, bytes);
    in->state = LEVELS_IDLE;
    in->edge += lane->is_wanted;
    return CORE_OK;
}

int levels_lane_advance(struct levels_round *round, struct levels_lane *lane)
{
    struct levels_way *in = &lane->in;
    int status = advance_out(round->post, lane);

    for (bool has_moved = true; status == CORE_OK && has_moved && in->edge < in->end;) {
        if (in->state == LEVELS_IDLE)
            status = step_when_idle(round, lane, &has_moved);
        else if (in->state == LEVELS_AT_FRAME)
            status = step_at_frame(round, lane, &has_moved);
        else
            status = step_in_block(round->post, lane, &has_moved);
    }
    return status;
}
