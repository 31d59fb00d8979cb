/* The rules for collectives that follow from a sweep. */
#pragma once

#include "tools/sweep.h"

/* The others need that order. */
void tune_rules_sort(struct sweep *sweep);

void tune_rules_write_titles(FILE *file);
void tune_rules_write(FILE *file, const struct sweep *sweep);

size_t tune_rules_count_stock_wins(const struct sweep *sweep);
