/* What `pgshim ab` has found, in each format. */
#pragma once

#include "tools/ab/history.h"

/* Writes every format that the flags ask for. */
void ab_results_show(const struct ab_flags *flags, const struct ab_history *history);

json_t *ab_results_json(const struct ab_flags *flags, const struct ab_history *history);
void ab_results_write(const json_t *root, FILE *file);
