#include "tools/stats.h"

#include <math.h>

/* To stop once the interval is narrow is to stop when the scatter happens to look small. Giving up
 * some degrees of freedom makes up for that. tests/tools/stats_test.c checks it by simulation. */
#define STOPPING_FREEDOM 3.0
#define LEAST_RUNS_TO_STOP 5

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

static double margin_of(double error, double freedom, bool is_sequential)
{
    double left = is_sequential ? fmax(freedom - STOPPING_FREEDOM, 1) : freedom;

    return t_quantile(left) * error * sqrt(freedom / left);
}

/* The inverse of the variance of its difference, in units of a run's. 0 if it lacks a side. */
static double weight_of(const struct stats_batch *batch)
{
    double before = batch->sides[STATS_BEFORE].count, after = batch->sides[STATS_AFTER].count;

    return before * after / fmax(before + after, 1);
}

static double level_of(const struct stats_batch *batch)
{
    return (batch->sides[STATS_BEFORE].mean + batch->sides[STATS_AFTER].mean) / 2;
}

/* Sums over the batches that have both sides, each scaled to the mean level. */
struct pool {
    double batches, weight, gap, gap_squares;
    struct pool_side {
        double mean, squares, freedom;
        double share; /* of a run's variance, in that of `mean` */
    } sides[STATS_SIDES];
};

static struct pool pool_of(const struct stats_batch *batches, size_t count)
{
    struct pool pool = {0};
    double level = 0, total = 0;

    for (const struct stats_batch *batch = batches; batch < batches + count; batch++) {
        total += weight_of(batch);
        level += weight_of(batch) * level_of(batch);
    }
    for (const struct stats_batch *batch = batches; batch < batches + count; batch++) {
        double weight = weight_of(batch);

        if (weight == 0)
            continue;
        double scale = level_of(batch) > 0 ? level / total / level_of(batch) : 1;
        double gap = scale * (batch->sides[STATS_AFTER].mean - batch->sides[STATS_BEFORE].mean);
        double distance = gap - pool.gap;

        pool.batches++;
        pool.weight += weight;
        pool.gap += distance * weight / pool.weight;
        pool.gap_squares += weight * distance * (gap - pool.gap);
        for (int side = 0; side < STATS_SIDES; side++) {
            const struct stats_sample *sample = &batch->sides[side];

            pool.sides[side].mean += weight / total * scale * sample->mean;
            pool.sides[side].squares += scale * scale * sample->squares;
            pool.sides[side].freedom += sample->count - 1;
            pool.sides[side].share += pow(weight / total, 2) / sample->count;
        }
    }
    return pool;
}

/* Each side is credited with half of what the batches' differences tell of the scatter. */
static struct stats_estimate mean_of(const struct pool *pool, const struct pool_side *side)
{
    double freedom = side->freedom + (pool->batches - 1) / 2;
    double variance = (side->squares + pool->gap_squares / 2) / freedom;

    return (struct stats_estimate){side->mean, t_quantile(freedom) * sqrt(variance * side->share)};
}

/* With no batch that has both sides, all there is to give is the mean of each. */
static struct stats_result without_pairs(const struct stats_batch *batches, size_t count)
{
    struct stats_result result = {.change = {NAN, NAN}, .error = NAN};

    for (int side = 0; side < STATS_SIDES; side++) {
        double sum = 0, runs = 0;

        for (size_t i = 0; i < count; i++) {
            sum += batches[i].sides[side].mean * batches[i].sides[side].count;
            runs += batches[i].sides[side].count;
        }
        result.sides[side] = (struct stats_estimate){sum / runs, NAN};
    }
    return result;
}

struct stats_result stats_compare(const struct stats_batch *batches, size_t count,
                                  bool is_sequential)
{
    struct pool pool = pool_of(batches, count);
    const struct pool_side *before = &pool.sides[STATS_BEFORE], *after = &pool.sides[STATS_AFTER];

    if (pool.batches == 0)
        return without_pairs(batches, count);
    /* Two independent estimates of the gap's variance are pooled: from how the batches' own gaps
     * scatter, and Welch's, from how the runs scatter within them. */
    double freedom = pool.batches - 1, sum = pool.gap_squares / pool.weight;

    if (before->freedom > 0 && after->freedom > 0) {
        double a = before->share * before->squares / before->freedom;
        double b = after->share * after->squares / after->freedom;
        double welch = a + b > 0
                           ? pow(a + b, 2) / (a * a / before->freedom + b * b / after->freedom)
                           : before->freedom + after->freedom;

        freedom += welch;
        sum += welch * (a + b);
    }
    double error = freedom > 0 ? sqrt(sum / freedom) / before->mean : NAN;

    return (struct stats_result){
        .sides = {mean_of(&pool, before), mean_of(&pool, after)},
        .change = {pool.gap / before->mean, margin_of(error, freedom, is_sequential)},
        .runs = 2 * pool.weight,
        .freedom = freedom,
        .error = error,
        .is_sequential = is_sequential};
}

bool stats_is_narrow(const struct stats_result *result, double margin)
{
    return result->runs >= LEAST_RUNS_TO_STOP && result->change.margin <= margin;
}

enum stats_finding stats_find(struct stats_estimate change, double matters)
{
    if (fabs(change.value) > change.margin)
        return change.value < 0 ? STATS_LESS : STATS_MORE;
    return fabs(change.value) + change.margin <= matters ? STATS_SAME : STATS_UNKNOWN;
}

static double margin_after(const struct stats_result *result, double more)
{
    double freedom_a_pair = fmin(fmax(result->freedom / (result->runs - 1), 1), 2);

    return margin_of(result->error * sqrt(result->runs / (result->runs + more)),
                     result->freedom + more * freedom_a_pair, result->is_sequential);
}

double stats_runs_to_narrow(const struct stats_result *result, double margin)
{
    double more = fmax(1, result->is_sequential ? ceil(LEAST_RUNS_TO_STOP - result->runs) : 1);

    if (!isfinite(result->error) || !(margin > 0))
        return NAN;
    /* Two digits are more than the estimate is worth. */
    while (margin_after(result, more) > margin)
        more += more < 10 ? 1 : pow(10, floor(log10(more)) - 1);
    return more;
}

double stats_runs_to_know(const struct stats_result *result, double matters)
{
    /* So narrow an interval cannot hold both 0 and a change that matters. */
    return stats_runs_to_narrow(result, matters / 2);
}

double stats_runs_to_confirm(const struct stats_result *result)
{
    /* The true change then lies 0.84 standard errors beyond the margin: four times in five. */
    return stats_runs_to_narrow(result, 0.75 * fabs(result->change.value));
}
