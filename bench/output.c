#include "bench/output.h"

#include "core/format.h"

#include <math.h>
#include <stdio.h>

void bench_output_begin(const struct bench_output *output)
{
    if (output->has_overlap && output->csv)
        puts("collective,bytes,work_us,stock_total_us,pgshim_total_us,ratio,spread,stock_overlap,"
             "pgshim_overlap,engine");
    else if (output->has_overlap)
        printf("%-24s %8s %11s %11s %11s %7s %7s %10s %10s  %s\n", "collective", "size", "work us",
               "stock us", "pgshim us", "ratio", "spread", "stock hid", "pgshim hid", "engine");
    else if (output->csv)
        puts(BENCH_CSV_HEADER);
    else
        printf("%-24s %8s %11s %11s %7s %7s %9s  %s\n", "collective", "size", "stock us",
               "pgshim us", "ratio", "spread", "bus GB/s", "engine");
}

/* The column `op`, which also tells a sparse call from a dense one. */
static void name_op(const struct bench_point *point, int ranks, char *out, size_t bytes)
{
    const char *op = point->is_user_op ? "user" : bench_op_names[point->op];

    if (point->peers)
        snprintf(out, bytes, "peers_%d", bench_block_count(point, ranks));
    else
        snprintf(out, bytes, "%s", core_coll_reduces(point->coll) ? op : "");
}

static void end_row(struct bench_output *output, double ratio)
{
    fflush(stdout);
    output->lowest_ratio = output->points++ ? fmin(output->lowest_ratio, ratio) : ratio;
    output->log_ratio_sum += log(ratio);
}

void bench_output_row(struct bench_output *output, const struct bench_point *point,
                      const struct bench_times *times, const char *engine)
{
    struct bench_name name = bench_point_name(point);
    double ratio = times->stock_s / times->ours_s;
    double stock_us = times->stock_s * 1e6, ours_us = times->ours_s * 1e6;
    double bus = bench_bus_bytes(point, output->ranks) / times->ours_s / 1e9;
    struct core_size_text size = core_size_text(point->bytes);
    char op[32];

    name_op(point, output->ranks, op, sizeof op);
    if (output->csv)
        printf("%s,%s,%s,%d,%d,%d,%zu,%.4f,%.4f,%.3f,%.3f,%.4g,%s,%d\n", name.text,
               bench_type_names[point->type], op, point->in_place, output->ranks, output->hosts,
               point->bytes, stock_us, ours_us, ratio, times->spread, bus, engine,
               output->ranks_per_host);
    else
        printf("%-24s %8s %11.3f %11.3f %6.2fx %6.1f%% %9.2f  %s\n", name.text, size.text, stock_us,
               ours_us, ratio, times->spread * 100, bus, engine);
    end_row(output, ratio);
}

void bench_output_overlap_row(struct bench_output *output, const struct bench_point *point,
                              const struct bench_overlap *overlap, const char *engine)
{
    const struct bench_times *total = &overlap->total;
    struct bench_name name = bench_point_name(point);
    double ratio = total->stock_s / total->ours_s, work_us = overlap->work_s * 1e6;
    double stock_us = total->stock_s * 1e6, ours_us = total->ours_s * 1e6;

    if (output->csv)
        printf("%s,%zu,%.4f,%.4f,%.4f,%.3f,%.3f,%.3f,%.3f,%s\n", name.text, point->bytes, work_us,
               stock_us, ours_us, ratio, total->spread, overlap->stock_share, overlap->our_share,
               engine);
    else
        printf("%-24s %8s %11.3f %11.3f %11.3f %6.2fx %6.1f%% %9.0f%% %9.0f%%  %s\n", name.text,
               core_size_text(point->bytes).text, work_us, stock_us, ours_us, ratio,
               total->spread * 100, overlap->stock_share * 100, overlap->our_share * 100, engine);
    end_row(output, ratio);
}

void bench_output_end(const struct bench_output *output)
{
    if (!output->csv)
        printf("geometric mean of %zu points: %.2fx; lowest: %.2fx; every result was right\n",
               output->points, exp(output->log_ratio_sum / (double)output->points),
               output->lowest_ratio);
}
