/* The conclusion that leads a report, in the same words from the shim and from `pgshim report`. */
#pragma once

#include "core/util.h"

#include <stdio.h>

/* A saving below this share of the run is not worth a user's time, and gets no advice. */
#define CORE_NOTICEABLE_SHARE 0.01

enum { CORE_MOST_LATE_RANKS = 8 };

struct core_late_rank {
    int rank;
    const char *host; /* may be NULL */
    double seconds;   /* that it made the mean rank wait */
};

/* Times are those of the mean rank. NAN stands for what is not known. */
struct core_outlook {
    double wall_s, mpi_s;
    double collective_s; /* on communicators of more than one rank */
    double late_s;       /* the part of that spent waiting for ranks that had yet to come */
    double served_s;     /* the part of `collective_s` in our engines */
    double open_s;       /* in stock calls whose reason has a remedy, less their `late_s` */
    /* Point-to-point calls and the waits, as core_outlook_add_messages sums them. */
    double wait_s, tunable_s, tunable_calls, message_calls;
    bool is_untuned; /* `pgshim tune` has not been run for this job's MPI and shape */
    int ranks;
    size_t late_rank_count;
    struct core_late_rank late_ranks[CORE_MOST_LATE_RANKS]; /* the worst first */
};

/* A row of point-to-point calls whose size class ends at `max_bytes`. */
void core_outlook_add_messages(struct core_outlook *outlook, double max_bytes, double calls,
                               double seconds);

/* A few sentences, each followed by `separator`. */
void core_outlook_print(FILE *out, const struct core_outlook *outlook, char separator);
