/*
 * When this rank came to its collectives, and how long it stayed, for shim/report/lateness.h to
 * compare at the end. Nothing is sent before that, so counting cannot change who waits for whom.
 * Free of mpi.h.
 *
 * A call has the same key on all its ranks, and from that a *lot* between 0 and 1. A rank keeps a
 * visit whose weight is above the lot times a threshold, which rises so that they fit. So ranks
 * tend to keep the same calls, and the long ones for sure. The weight includes the time since the
 * last such call, since that is where a late rank was while the others waited.
 */
#pragma once

#include "shim/report/counters.h"

/* A series of calls that all its ranks make in one order. */
struct shim_track {
    uint64_t key, last_ns;
};

struct shim_visit {
    uint64_t key; /* 0 if there is nobody to compare with */
    uint64_t start_ns, end_ns;
    float time_ns; /* inside MPI; less than from start to end if it has a request */
    float weight_ns;
    float sending_ns; /* if the rank only sends: the most that this could take of itself */
    int row;
    bool is_alone;
    bool holds_all; /* all ranks leave it together */
    bool only_sends;
    bool is_the_root; /* which all others need */
};

/* Makes it the next visit on a track, and keeps its flags. */
void shim_visit_begin(struct shim_track *track, uint64_t start_ns, struct shim_visit *visit);

/* Counts the call, which ends now unless the visit has an end, and perhaps keeps the visit.
 * Thread-safe. */
void shim_visit_end(struct shim_visit *visit, int line, size_t bytes, uint64_t time_ns,
                    uint64_t wait_ns);

static inline float shim_visit_lot(const struct shim_visit *visit)
{
    return (float)((visit->key >> 40) + 1) * 0x1p-24F;
}

struct shim_visits {
    const struct shim_visit *items;
    size_t count;
    float threshold_ns;
};

/* Once no thread makes calls. */
struct shim_visits shim_visits_kept(void);
