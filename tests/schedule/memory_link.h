/*
 * A link between ranks that are coroutines of one thread. It finishes transfers in a seeded random
 * order, holds its users to the link's contract, and counts what they send.
 */
#pragma once

#include "sched/sched.h"

enum memory_pace {
    MEMORY_BUFFERED,   /* a send is done at once */
    MEMORY_RENDEZVOUS, /* a send waits for its receive */
    MEMORY_SERIAL,     /* and for every earlier send of its rank */
    MEMORY_PACE_COUNT
};

struct memory_counts {
    size_t messages, bytes; /* of data, sent, and matched so far */
    size_t frames;          /* likewise, with data or without */
    size_t steps;           /* the longest chain of messages that ended at this rank */
    size_t peers;           /* connected */
    size_t pinned_bytes;    /* of the user's memory, now */
};

struct memory_options {
    struct core_link tunings; /* the size too */
    enum memory_pace pace;
    uint64_t seed;
};

/* Runs `body` on every rank, which must close its link. Aborts on a deadlock. */
void memory_run(const struct memory_options *options,
                void (*body)(struct core_link *link, void *context), void *context);

/* The schedules over the link. `limits`, unless NULL, replace those of every collective that has
 * the shapes, so that each is reached with little data. */
struct core_engine *memory_open(struct core_link *link, const struct sched_limits *limits);

struct memory_counts *memory_counts(struct core_link *link);
