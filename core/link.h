/* Messages between ranks: what the schedules need of rdma, tcp and the program's MPI. */
#pragma once

#include "core/coord.h"

/* One message under way. The caller owns it, and keeps it and the buffer in place until `done`. */
struct core_transfer {
    int peer;
    void *buffer;
    size_t bytes;        /* the same at both ends, and never 0 */
    bool may_be_shorter; /* of a receive: `bytes` is only its room */
    bool done; /* set by the link: the data has arrived, or the buffer may be written again */
    /* The link's own. */
    struct core_transfer *next;
    size_t moved_bytes;
    uint64_t handle;
};

struct core_link;

/* Why memory is pinned. A link has one pin of each kind at most. */
enum core_pin {
    CORE_PIN_SOURCE,  /* the user's, only sent from, for one call; may be read-only */
    CORE_PIN_TARGET,  /* the user's, received into and sent from, for one call */
    CORE_PIN_SCRATCH, /* ours, for many calls */
    CORE_PIN_COUNT
};

#define CORE_MAX_INFLIGHT 64

/*
 * Between two ranks, sends match receives in the order of posting; transfers may finish in any
 * order. No operation blocks but `connect`. A send may wait for its receive, and for earlier sends
 * to any peer. After a failure, which names the peer and the cause, the link touches no transfer
 * again and tells its peers.
 */
struct core_link_ops {
    /* Every rank calls this at the same point, with no transfer under way, and with the peers that
     * it is about to use for the first time; if A names B, B names A. Ring neighbours need no
     * connecting. Missing if all peers are always reachable. */
    int (*connect)(struct core_link *link, const int *peers, int peer_count);
    int (*send)(struct core_link *link, struct core_transfer *transfer);
    int (*recv)(struct core_link *link, struct core_transfer *transfer);
    int (*progress)(struct core_link *link);
    /* Whether a receive would find a message. Only a link that never needs connecting has it. */
    bool (*has_message)(struct core_link *link, int peer);
    /* Fails the link, unless it has failed, with core_error_text() as the cause. May be missing. */
    void (*abort)(struct core_link *link);
    /* A local hint that transfers will lie in this memory until it is unpinned. Both or neither may
     * be missing. */
    void (*pin)(struct core_link *link, const void *buffer, size_t bytes, enum core_pin use);
    void (*unpin)(struct core_link *link, enum core_pin use);
    /* Never waits for a peer. */
    void (*close)(struct core_link *link);
};

/* A link's own state embeds this first. The tunings are equal on all ranks. */
struct core_link {
    const struct core_link_ops *ops;
    int rank, size;
    size_t small_bytes; /* what the link could carry in the time that an empty message takes */
    size_t chunk_bytes; /* the unit of pipelining */
    int inflight;       /* chunks under way at once, up to CORE_MAX_INFLIGHT */
    bool polls_slowly;  /* `progress` costs a system call, so waits do not spin */
    size_t cut_bytes;   /* if not 0, a link over MPI cuts transfers into messages of so much */
    size_t rider_bytes; /* if not 0, what core_link_rider_bytes() gives */
    bool may_yield;     /* `progress` may give up the core by itself */
    int reach;          /* its user's own: how far it has been connected */
};

/* This rank's end of a link between the team's ranks, with the tunings of the settings. */
struct core_link core_link_for(const struct core_team *team, const struct core_link_ops *ops,
                               size_t small_bytes);

/* Whether a wait takes a step after so many polls in vain. */
static inline bool core_link_rests(const struct core_link *link, unsigned polls)
{
    return !link->may_yield || polls % 4 == 0;
}

/* What a frame, which is one message, may carry: where copying it at both ends costs less than a
 * message of its own. */
static inline size_t core_link_rider_bytes(const struct core_link *link)
{
    return link->rider_bytes > 0 ? link->rider_bytes : link->small_bytes / 4;
}

/* Collective over the team's coordinator, and fails on all its ranks or on none. A rank outside the
 * team gets NULL. */
typedef int core_link_open_fn(const struct core_team *team, struct core_link **out_link);
