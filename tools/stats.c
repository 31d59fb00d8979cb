#include "tools/stats.h"

#include <math.h>

/* Student's t for a two-sided 99% interval. Fewer degrees of freedom err on the wide side. */
static double t_quantile(double freedom)
{
    static const double small[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250};
    const double z = 2.575829, z3 = z * z * z, z5 = z3 * z * z, z7 = z5 * z * z;
    size_t whole = (size_t)fmax(freedom + 1e-9, 1);

    if (whole <= CORE_LENGTH(small))
        return small[whole - 1];
    /* The Cornish-Fisher expansion about the normal quantile. */
    return z + (z3 + z) / (4 * freedom) + (5 * z5 + 16 * z3 + 3 * z) / (96 * pow(freedom, 2)) +
           (3 * z7 + 19 * z5 + 17 * z3 - 15 * z) / (384 * pow(freedom, 3));
}

void stats_add(struct stats_sample *sample, double value)
{
    double distance = value - sample->mean;

    sample->mean += distance / ++sample->count;
    sample->squares += distance * (value - sample->mean);
}

static double variance_of_mean(const struct stats_sample *sample)
{
    return sample->count < 2 ? NAN : sample->squares / (sample->count - 1) / sample->count;
}

struct stats_estimate stats_mean(const struct stats_sample *sample)
{
    return (struct stats_estimate){sample->count > 0 ? sample->mean : NAN,
                                   t_quantile(sample->count - 1) * sqrt(variance_of_mean(sample))};
}

struct stats_estimate stats_difference(const struct stats_sample *before,
                                       const struct stats_sample *after)
{
    double a = variance_of_mean(before), b = variance_of_mean(after);
    double freedom = pow(a + b, 2) / (a * a / (before->count - 1) + b * b / (after->count - 1));

    return (struct stats_estimate){stats_mean(after).value - stats_mean(before).value,
                                   t_quantile(freedom) * sqrt(a + b)};
}
