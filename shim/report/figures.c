#include "shim/report/figures.h"

#include <stdlib.h>

void shim_figures_find(struct shim_row_set *out_set)
{
    *out_set = (struct shim_row_set){0};
    for (int row = 0; row < SHIM_ROW_COUNT; row++)
        out_set->words[row / 64] |= (uint64_t)(shim_counters.rows[row].calls > 0) << row % 64;
}

static void add(struct shim_figure *sum, const struct shim_figure *part)
{
    sum->calls += part->calls;
    sum->bytes += part->bytes;
    sum->least_ns = sum->most_ns = sum->time_ns += part->time_ns;
}

static void add_to_totals(struct shim_report *report, const struct shim_figure *part)
{
    add(&report->totals[SHIM_KIND_ALL], part);
    add(&report->totals[shim_figure_line(part).kind], part);
}

int shim_figures_take(const struct shim_row_set *set, struct shim_report *report)
{
    size_t count = 0;

    for (size_t i = 0; i < CORE_LENGTH(set->words); i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    if (!(report->rows = calloc(count + 1, sizeof *report->rows)))
        return core_fail(CORE_ERR_MEMORY, "out of memory for the report");
    for (int row = 0; row < SHIM_ROW_COUNT; row++) {
        if (!(set->words[row / 64] >> row % 64 & 1))
            continue;

        const struct shim_counter *counter = &shim_counters.rows[row];
        struct shim_figure *figure = &report->rows[report->row_count++];

        *figure = (struct shim_figure){row, counter->calls, counter->bytes, counter->time_ns,
                                       .wait_ns = counter->wait_ns};
        figure->least_ns = figure->most_ns = figure->time_ns;
        add_to_totals(report, figure);
    }
    if (report->is_partial && report->open_line >= 0)
        add_to_totals(report, &(struct shim_figure){shim_row_of(report->open_line, 0), .calls = 1,
                                                    .time_ns = report->open_ns});
    return CORE_OK;
}

static int longest_first(const void *a, const void *b)
{
    const struct shim_figure *one = a, *other = b;

    if (one->time_ns == other->time_ns)
        return one->row - other->row;
    return one->time_ns < other->time_ns ? 1 : -1;
}

void shim_figures_sort(struct shim_report *report)
{
    qsort(report->rows, report->row_count, sizeof *report->rows, longest_first);
}

/* A request has a twin only on a board. */
uint64_t shim_figures_verified(const struct shim_report *report)
{
    uint64_t calls = 0;

    for (size_t i = 0; i < report->row_count; i++) {
        struct shim_line line = shim_figure_line(&report->rows[i]);

        if (line.kind == SHIM_KIND_COLLECTIVE && !core_route_is_stock(line.route) &&
            (line.form == CORE_BLOCKING || line.route.engine == CORE_ENGINE_SHM))
            calls += report->rows[i].calls;
    }
    return calls;
}
