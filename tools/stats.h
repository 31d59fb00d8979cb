/* Means of repeated runs, and how far they can be trusted. */
#pragma once

#include "core/util.h"

/* Two identical set-ups are told apart once in a hundred comparisons. */
#define STATS_CONFIDENCE_PERCENT 99

/* The true value lies within `margin` of `value`. With fewer than two runs the margin is NAN. */
struct stats_estimate {
    double value, margin;
};

struct stats_sample {
    double count, mean, squares; /* `squares` sums the squared distances from the mean */
};

void stats_add(struct stats_sample *sample, double value);

struct stats_estimate stats_mean(const struct stats_sample *sample);

/* after - before, by Welch's method: the two may scatter differently. */
struct stats_estimate stats_difference(const struct stats_sample *before,
                                       const struct stats_sample *after);
