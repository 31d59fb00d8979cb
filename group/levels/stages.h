/*
 * What the two-level engine's collectives share. A call is cut into rounds, and each round goes up
 * to the leaders, across between them, and down again.
 */
#pragma once

#include "group/hosts.h"
#include "group/levels/levels.h"
#include "group/levels/post.h"
#include "sched/sched.h"

enum { LEVELS_MAX_ROUND_BYTES = 16 * CORE_MIB };

struct levels {
    struct core_engine engine;
    struct core_engine *inside;
    struct core_engine *between; /* NULL unless this rank is its host's first leader */
    struct core_engine *team;    /* the same, of any leader */
    int leader_count;
    struct levels_post post;
    struct sched_lookout lookout; /* over all ranks, where there is the post */
    struct group_habits habits;
    const struct group_roster *roster;
    struct group_hosts *hosts; /* NULL until a call needs them */
    bool keeps_hosts;          /* between calls, since some do not go through all ranks anyway */
    int rank, size, host;
    int status;         /* of the call that failed */
    size_t round_bytes; /* what a round should carry; equal on all ranks */

    char *scratch; /* two slots, which rounds take in turn */
    size_t slot_bytes;

    /* The current call. */
    const struct core_call *call;
    size_t piece_bytes; /* what a round takes from the buffer, or from each rank's block */

    /* While it is one in which each rank has a block: room for the blocks of one
     * inner call, of each host and of each rank of this host. */
    struct core_block *host_blocks, *local_blocks;
};

typedef int levels_stage_fn(struct levels *self, size_t round);

struct levels_stages {
    levels_stage_fn *up, *across, *down;
    bool uses_all_leaders; /* to go across; or else only the first */
};

/* Runs the rounds of `self->call`, with scratch slots of at least `slot_bytes`. */
int group_levels_pipeline(struct levels *self, const struct levels_stages *stages, size_t rounds,
                          size_t slot_bytes);

/* Sets `hosts`. */
int group_levels_find_hosts(struct levels *self);

int group_levels_barrier(struct levels *self);
int group_levels_allreduce(struct levels *self);
int group_levels_allreduce_in_slices(struct levels *self);
int group_levels_bcast(struct levels *self);
int group_levels_reduce(struct levels *self);

/* The collectives in which each rank has a block. */
int group_levels_blocks(struct levels *self);

static inline char *levels_slot(const struct levels *self, size_t round)
{
    return self->scratch + round % 2 * self->slot_bytes;
}

/* The call, narrowed to one round's piece of the buffer. */
static inline struct core_call levels_piece_of(const struct levels *self, size_t round)
{
    struct core_call piece = *self->call;
    size_t offset_bytes = round * self->piece_bytes;

    piece.send = (const char *)piece.send + offset_bytes;
    piece.recv = piece.recv ? (char *)piece.recv + offset_bytes : NULL;
    piece.bytes = core_min(self->piece_bytes, piece.bytes - offset_bytes);
    return piece;
}

/* Registers memory once for the rest of the call, in place of each round's piece. */
static inline void levels_hold_pin(const struct levels *self, const void *buffer, size_t bytes,
                                   enum core_pin use)
{
    if (self->team)
        sched_hold_pin(self->team, buffer, bytes, use);
}

/* The most whole elements that fit in `bytes`, but at least one. */
static inline size_t levels_whole_elements(const struct core_call *call, size_t bytes)
{
    size_t element_bytes = call->reduction ? call->reduction->element_bytes : 1;

    return core_max(bytes / element_bytes, 1) * element_bytes;
}

/* Runs an inner call, unless it is a reduction of nothing. */
static inline int levels_run(struct core_engine *engine, const struct core_call *call)
{
    return call->bytes > 0 || !call->reduction ? core_engine_run(engine, call) : CORE_OK;
}

static inline int levels_bcast(struct core_engine *engine, int root, void *buffer, size_t bytes)
{
    return levels_run(
        engine,
        &(struct core_call){
            .coll = CORE_BCAST, .root = root, .send = buffer, .recv = buffer, .bytes = bytes});
}

static inline int levels_reduce(struct core_engine *engine, int root, const void *send, void *recv,
                                size_t bytes, const struct core_reduction *reduction)
{
    return levels_run(engine, &(struct core_call){.coll = CORE_REDUCE,
                                                  .root = root,
                                                  .send = send,
                                                  .recv = recv,
                                                  .bytes = bytes,
                                                  .reduction = reduction});
}
