#include "tools/tune/verdict.h"

#include "bench/figures.h"
#include "tools/page.h"
#include "tools/tools.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The comparisons that it takes to drop a tuning, and to keep one. */
enum { TO_FAIL = 3, TO_WIN = 5 };

/* Of a time to stock's. */
#define WIN 0.97
#define LEVEL 1.05
#define CLEAR_LOSS 1.15

/* The messages that get through vary with the state of the MPI's queues: UCX frees half at a time.
 */
#define LEAST_LEEWAY 0.5
#define MOST_PERCENT_OF_MEMORY 2.0

struct sample {
    size_t count;
    double at[TUNE_MOST_ROUNDS];
};

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(struct sample sample, double share)
{
    double place = share * (double)(sample.count - 1);

    if (sample.count == 0)
        return NAN;
    qsort(sample.at, sample.count, sizeof *sample.at, ascending);
    return (sample.at[(size_t)floor(place)] + sample.at[(size_t)ceil(place)]) / 2;
}

static double median_of(const struct tune_runs *runs, size_t figure)
{
    struct sample values = {0};

    for (; values.count < runs->count; values.count++)
        values.at[values.count] = runs->at[values.count]->at[figure].value;
    return quantile(values, 0.5);
}

/* To stock's time in the nearest round whose ranks were as far apart. NAN if there is none. */
static double ratio_in(const struct tune_runs *stock, const struct tune_runs *tuned, size_t round,
                       size_t figure)
{
    const struct tune_figure *ours = &tuned->at[round]->at[figure];

    for (size_t step = 0; step < 2 * stock->count; step++) {
        size_t other = step % 2 ? round + (step + 1) / 2 : round - step / 2;
        const struct tune_figure *theirs =
            other < stock->count ? &stock->at[other]->at[figure] : NULL;

        if (theirs && fmax(ours->distance_ns, theirs->distance_ns) <
                          BENCH_SAME_DISTANCE * fmin(ours->distance_ns, theirs->distance_ns))
            return ours->value / theirs->value;
    }
    return NAN;
}

static void add(struct sample *sample, double value)
{
    if (!isnan(value))
        sample->at[sample->count++] = value;
}

static bool is_plain_exchange(const struct tune_figure *figure)
{
    return figure->unit == TUNE_MICROSECONDS && (strcmp(figure->name, BENCH_FIGURE_SEND) == 0 ||
                                                 strcmp(figure->name, BENCH_FIGURE_SENDRECV) == 0);
}

/* Each round's geometric mean, if most of its figures can be compared. */
static struct sample scores_of(const struct tune_runs *stock, const struct tune_runs *tuned)
{
    struct sample scores = {0};

    for (size_t round = 0; round < tuned->count; round++) {
        double log_sum = 0, known = 0, all = 0;

        for (size_t i = 0; i < stock->at[0]->count; i++) {
            if (!is_plain_exchange(&stock->at[0]->at[i]))
                continue;
            double ratio = ratio_in(stock, tuned, round, i);

            all++;
            known += !isnan(ratio);
            log_sum += isnan(ratio) ? 0 : log(ratio);
        }
        add(&scores, 4 * known > 3 * all ? exp(log_sum / known) : NAN);
    }
    return scores;
}

static const char *label_of(const struct tune_figure *figure)
{
    return tools_format("\"%s\" at %s", figure->name, page_number(figure->bytes, PAGE_BYTES));
}

/* Returns how the figure is worse for certain, or NULL. Sets `doubt` if it may be. */
static const char *find_loss(const struct tune_runs *stock, const struct tune_runs *tuned,
                             size_t index, const char **doubt)
{
    const struct tune_figure *figure = &stock->at[0]->at[index];
    double ours = median_of(tuned, index), theirs = median_of(stock, index);
    struct sample ratios = {0};

    if (figure->unit == TUNE_MESSAGES && ours < LEAST_LEEWAY * theirs)
        return tools_format(
            "could hang a program that runs now: %s lets %g messages through, not %g",
            label_of(figure), ours, theirs);
    if (figure->unit == TUNE_PERCENT && ours > theirs + MOST_PERCENT_OF_MEMORY)
        return tools_format("takes %.1f%% more of a host's memory", ours - theirs);
    if (figure->unit != TUNE_MICROSECONDS)
        return NULL;
    for (size_t round = 0; round < tuned->count; round++)
        add(&ratios, ratio_in(stock, tuned, round, index));

    double median = quantile(ratios, 0.5);

    /* After the last round, a figure that is often no slower counts as noise. */
    if (median > LEVEL && (tuned->count < TUNE_MOST_ROUNDS || quantile(ratios, 0.25) > 1))
        *doubt = tools_format("%s takes %.0f%% longer", label_of(figure), 100 * (median - 1));
    else if (ratios.count < TO_WIN && !*doubt)
        *doubt = "too noisy to tell, as the ranks move between cores; pin them";
    return ratios.count >= TO_FAIL && quantile(ratios, 0) > CLEAR_LOSS ? *doubt : NULL;
}

struct tune_verdict tune_judge(const struct tune_runs *stock, const struct tune_runs *tuned)
{
    struct sample scores = scores_of(stock, tuned);
    struct tune_verdict verdict = {TUNE_FAILS, .speed = 1 / quantile(scores, 0.5)};
    const char *doubt = NULL;

    if (tuned->count < TO_FAIL)
        return (struct tune_verdict){TUNE_OPEN, .speed = verdict.speed};
    for (size_t i = 0; i < stock->at[0]->count; i++)
        if ((verdict.reason = find_loss(stock, tuned, i, &doubt)))
            return verdict;
    verdict.reason = "no faster beyond noise";
    if (scores.count >= TO_FAIL && quantile(scores, 0.5) > WIN)
        return verdict;
    if (!doubt && scores.count >= TO_WIN && quantile(scores, 0.8) <= WIN)
        return (struct tune_verdict){TUNE_WINS, .speed = verdict.speed};
    verdict.reason = doubt ? doubt : verdict.reason;
    verdict.state = tuned->count < TUNE_MOST_ROUNDS ? TUNE_OPEN : TUNE_FAILS;
    return verdict;
}
