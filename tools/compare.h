/* Two sets of jobs side by side: what changed, and how far that is known. */
#pragma once

#include "tools/measure.h"

/* Rows for wall time, all collectives, and each collective. */
struct page_table compare_table(const struct comparison *comparison);

/* The answer, in a few plain sentences. */
const char *compare_verdict(const struct comparison *comparison);

/* The calls that PGSHIM_VERIFY checked in the second side's jobs. */
double compare_verified_calls(const struct comparison *comparison);

/* The verdict, a chart and the table. */
void compare_show_figures(struct page *page, const struct comparison *comparison);

/* Those, and the fallbacks of the second side, which must have a job. */
void compare_show(struct page *page, const struct comparison *comparison);

/* The calls whose time shows only in the wall time. */
extern const char compare_not_counted[];
