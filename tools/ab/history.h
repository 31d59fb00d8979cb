/* The runs so far, of this batch and of earlier ones. A batch is one call of `pgshim ab`. */
#pragma once

#include "tools/ab/plan.h"
#include "tools/ab/trial.h"

struct ab_history {
    struct comparison comparison; /* the runs that count */
    json_t *runs, *batches;       /* as the file has them */
    json_t *output;               /* the last comparison of outputs, or NULL */
    json_t *setup;                /* what all batches must have in common */
    size_t batch;                 /* this one, from 0 */
    int warm_ups, failures;       /* in all batches */

    /* Of this batch. */
    struct ab_progress progress;
    enum ab_stop stop;
    const char *directory;
    const char **finished[COMPARE_SIDES]; /* the runs that succeeded, by name, with the warm-ups */
    size_t finished_count[COMPARE_SIDES];
    const char *cut_short; /* the run that the budget ended, if that was no failure */
};

struct ab_history ab_history_new(const struct ab_flags *flags);
void ab_history_free(struct ab_history *history);

/* Takes in the JSON of an earlier batch. Dies if that is damaged, or is of another command. */
void ab_history_load(struct ab_history *history, const char *path, json_t *root);

/* NULL, or how a job's size differs from that of the earlier batches. */
const char *ab_history_other_size(const struct ab_history *history, const struct job *job);

void ab_history_add(struct ab_history *history, const struct ab_trial *trial);

/* Whether the budget was too small for even one pair. */
bool ab_history_lacked_time(const struct ab_history *history);

enum { AB_FORMAT = 1 };
