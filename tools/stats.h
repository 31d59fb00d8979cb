/* Means of repeated runs, and how far they can be trusted. */
#pragma once

#include "core/util.h"

/* Two identical set-ups are told apart once in a hundred comparisons. */
#define STATS_CONFIDENCE_PERCENT 99

enum { STATS_BEFORE, STATS_AFTER, STATS_SIDES };

/* The true value lies within `margin` of `value`. With too few runs the margin is NAN. */
struct stats_estimate {
    double value, margin;
};

struct stats_sample {
    double count, mean, squares; /* `squares` sums the squared distances from the mean */
};

/* Runs that were made in turn on the same machines. Another batch may be faster as a whole. */
struct stats_batch {
    struct stats_sample sides[STATS_SIDES];
};

struct stats_result {
    struct stats_estimate sides[STATS_SIDES]; /* with every batch scaled to the mean speed */
    struct stats_estimate change;             /* as a fraction of the first side */
    double runs;                              /* of each side, as if both had as many */
    double freedom, error;                    /* of the change: its standard error */
    bool is_sequential;
};

enum stats_finding { STATS_UNKNOWN, STATS_SAME, STATS_LESS, STATS_MORE };

void stats_add(struct stats_sample *sample, double value);

/* Compares the sides within each batch. For one batch that is Welch's method, and for batches of
 * one pair, a paired t test. `is_sequential` says that stats_is_narrow() chose when to stop. */
struct stats_result stats_compare(const struct stats_batch *batches, size_t count,
                                  bool is_sequential);

/* Whether to stop. It never looks at the change itself, which would favour a lucky one. */
bool stats_is_narrow(const struct stats_result *result, double margin);

/* STATS_SAME if the interval holds 0, and no change larger than `matters`. */
enum stats_finding stats_find(struct stats_estimate change, double matters);

/* The further runs of each side that would bring the margin down to `margin`. */
double stats_runs_to_narrow(const struct stats_result *result, double margin);

/* Those that would usually end STATS_UNKNOWN, whatever the true change is. */
double stats_runs_to_know(const struct stats_result *result, double matters);

/* Those that would usually show the change, if it is as large as it seems. */
double stats_runs_to_confirm(const struct stats_result *result);
