/* A lane of group/levels/post.h: the frames and pieces that pass between this rank and one peer. */
#pragma once

#include "core/mover.h"
#include "group/levels/post.h"

enum { LEVELS_MAX_RIDER_BYTES = 61 * CORE_KIB };

struct levels_frame {
    struct core_excerpt excerpt;
    uint16_t news, is_bundle;
    uint64_t group, bytes;
    char payload[LEVELS_MAX_RIDER_BYTES]; /* the block, its start, or nothing */
};

/* One direction. */
struct levels_way {
    const struct core_edge *edge, *end;
    enum { LEVELS_IDLE, LEVELS_AT_FRAME, LEVELS_IN_BLOCK } state;
    size_t at;  /* in the block as it is sent: how far transfers have been started */
    char *copy; /* of a piece that cannot move from or to its place */
    size_t copy_bytes;
    struct core_transfer frame, piece;
};

struct levels_lane {
    struct levels_lane *next;
    bool is_allocated;
    int peer;
    struct levels_job job;
    bool is_in_place;
    bool is_wanted; /* the block that is coming; or else it is dropped */
    struct levels_way out, in;
    struct levels_frame outgoing, incoming;
};

/* Each list holds the peer's edges alone. */
void levels_lane_open(struct levels_lane *lane, int peer, struct levels_job job,
                      struct core_edge_list sends, struct core_edge_list recvs);

/* For the call that the round offers: opens the lane, and marks the peer as done. */
void levels_lane_serve(struct levels_round *round, struct levels_lane *lane, int peer);

static inline bool levels_lane_is_done(const struct levels_lane *lane)
{
    return lane->out.edge == lane->out.end && lane->in.edge == lane->in.end;
}

/* Never waits. */
int levels_lane_advance(struct levels_round *round, struct levels_lane *lane);

/* The first edge whose peer is `peer` or above. */
const struct core_edge *levels_edge_from(struct core_edge_list list, int peer);
