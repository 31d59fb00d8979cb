#include "tools/tune/figures.h"

#include "bench/figures.h"
#include "core/parse.h"
#include "core/text.h"
#include "tools/tools.h"

#include <stdlib.h>
#include <string.h>

static const char *after(const char *label, const char *line)
{
    return strncmp(line, label, strlen(label)) == 0 ? line + strlen(label) : NULL;
}

static bool read_figure(const char *line, struct tune_figure *out)
{
    static const char *const units[] = {[TUNE_MICROSECONDS] = BENCH_MICROSECONDS,
                                        [TUNE_MESSAGES] = BENCH_MESSAGES,
                                        [TUNE_PERCENT] = BENCH_PERCENT,
                                        NULL};
    char unit[16];
    int index;

    if (sscanf(line, "%15[a-z],%23[a-z],%lf,%lf,%lf", unit, out->name, &out->bytes, &out->value,
               &out->distance_ns) != 5 ||
        !core_parse_choice(unit, units, &index))
        return false;
    out->unit = (enum tune_unit)index;
    return out->unit != TUNE_MICROSECONDS || out->value > 0;
}

const struct tune_figures *tune_figures_parse(char *text)
{
    struct tune_figures *figures = tools_alloc(1, sizeof *figures);
    const char *value;
    long long ranks;

    for (char *line; figures->count < TUNE_MOST_FIGURES && (line = core_text_line(&text));) {
        if ((value = after(BENCH_LABEL_MPI, line)))
            figures->mpi = value;
        else if ((value = after(BENCH_LABEL_UNTUNED, line)))
            figures->obstacle = value;
        else if ((value = after(BENCH_LABEL_RANKS, line)) && core_parse_int(value, &ranks))
            figures->ranks_per_host = (int)ranks;
        else
            figures->count += read_figure(line, &figures->at[figures->count]);
    }
    return figures->mpi && figures->ranks_per_host > 0 && figures->count > 0 ? figures : NULL;
}

bool tune_figures_match(const struct tune_figures *a, const struct tune_figures *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (a->at[i].unit != b->at[i].unit || a->at[i].bytes != b->at[i].bytes ||
            strcmp(a->at[i].name, b->at[i].name) != 0)
            return false;
    return a->count == b->count;
}
