/* What the runs of this batch wrote, compared, as the "output" of the JSON and on a page. */
#pragma once

#include "tools/ab/history.h"

/* Makes the verdict start with what is known of the output. */
void ab_output_lead(const struct ab_flags *flags, struct ab_history *history);

/* Settles a batch: sets the history's `output`, or counts the runs that cannot be compared. */
void ab_output_compare(const struct ab_flags *flags, struct ab_history *history,
                       struct ab_batch *batch);

/* Whether the flags ask for a comparison that no batch has made. */
bool ab_output_is_due(const struct ab_flags *flags, const struct ab_history *history);

/* In this batch, or in an earlier one by the same rules. */
bool ab_output_differs(const struct ab_history *history);

/* Lists what is doubtful or was not compared. */
void ab_output_show(struct page *page, const struct ab_history *history);
