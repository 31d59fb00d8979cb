/* What the runs of this batch wrote, compared, as the "output" of the JSON and on a page. */
#pragma once

#include "tools/ab/history.h"

/* Makes the verdict start with what is known of the output. */
void ab_output_lead(const struct ab_flags *flags, struct ab_history *history);

/* Sets the history's `output` and that lead. True if this batch's outputs differ. */
bool ab_output_compare(const struct ab_flags *flags, struct ab_history *history);

/* Also if an earlier batch's did, by the same rules. */
bool ab_output_differs(const struct ab_history *history);

/* Lists what was not compared. */
void ab_output_show(struct page *page, const struct ab_history *history);
