/* The runs of one batch, in their order. */
#pragma once

#include "tools/ab/store.h"

/* Runs until the plan says to stop, and saves after each run. */
void ab_series_run(const struct ab_flags *flags, struct ab_history *history,
                   struct ab_store *store);
