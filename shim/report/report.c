#include "shim/report/report.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/wait.h"
#include "mpi/library.h"
#include "shim/names/served.h"
#include "shim/names/unserved.h"
#include "shim/report/combine.h"
#include "shim/report/lateness.h"
#include "shim/report/partial.h"
#include "shim/report/stopwatch.h"
#include "shim/report/write.h"
#include "shim/start/transport/transport.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What the ranks tell of one figure. */
struct sums {
    uint64_t calls, bytes, time_ns, wait_ns;
};

struct extremes {
    struct shim_extreme most, negated_least;
};

static struct shim_report label;
static uint64_t start_ns, start_cpu_ns;
static bool is_wanted;

static void read_clocks(struct shim_report *report)
{
    report->wall_ns = core_clock_ns() - start_ns;
    report->cpu_ns = core_clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ns;
}

static size_t type_bytes(uintptr_t word, bool may_ask)
{
    MPI_Datatype type = (MPI_Datatype)word;
    MPI_Count bytes = shim_type_entry(type)->bytes;

    if (bytes == 0 && may_ask && type && type != pmpi.type_null)
        pmpi.Type_size_x(type, &bytes);
    return bytes > 0 ? (size_t)bytes : 0;
}

/* A `tune` that finds no settings leaves rules for this shape, or with --only transport no line. */
static bool is_untuned(void)
{
    const struct group_routes *table = group_routes_table();
    bool is_empty = table && table->count + table->transport_count == 0;

    return shim_transport.untuned_ranks > 0 && !shim_unserved_reason && !is_empty &&
           !group_routes_cover(table, (size_t)shim_world.job.host_count,
                               (size_t)shim_transport.untuned_ranks);
}

static void make_label(void)
{
    char *version = mpi_library_version();

    version[strcspn(version, ",\n")] = '\0';
    label = (struct shim_report){shim_world.size,
                                 shim_world.job.host_count,
                                 version,
                                 shim_unserved_reason,
                                 .transport = shim_transport.applied.text,
                                 .is_untuned = is_untuned(),
                                 .host_names = shim_world.job.host_names,
                                 .times_all = core_settings.time_all,
                                 .is_verified = core_settings.verify && !shim_unserved_reason};
    shim_report_label(&label);
}

static bool is_spawned(void)
{
    MPI_Comm parent = pmpi.comm_null;

    pmpi.Comm_get_parent(&parent);
    return parent != pmpi.comm_null;
}

int shim_report_start(void)
{
    int thread_level, status = CORE_OK;

    is_wanted = shim_report_kind() != SHIM_REPORT_OFF;
    if (!is_wanted && !core_settings.verify)
        return CORE_OK;
    pmpi.Query_thread(&thread_level);
    shim_counters.is_serial = thread_level != MPI_THREAD_MULTIPLE;
    shim_counters.is_on = true;
    make_label();
    start_ns = core_clock_ns();
    start_cpu_ns = core_clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (!is_wanted ||
        (shim_world.rank == 0 && (status = shim_report_prepare(is_spawned())) != CORE_OK))
        return status;
    if (shim_world.rank == 0)
        shim_partial_start(&label, read_clocks);
    core_wait_start_timing();
    if (label.times_all) {
        shim_stopwatch_start(type_bytes, MPI_PROC_NULL);
        shim_served_start_timing();
    }
    return shim_unserved_reason ? CORE_OK : shim_lateness_start();
}

static struct shim_figure *figure_at(struct shim_report *report, size_t index)
{
    return index < SHIM_KIND_COUNT ? &report->totals[index]
                                   : &report->rows[index - SHIM_KIND_COUNT];
}

static int combine_figures(struct shim_report *report)
{
    size_t count = SHIM_KIND_COUNT + report->row_count;
    struct sums *sums = shim_allocate((count + 1) * sizeof *sums);
    struct extremes *extremes = shim_allocate(count * sizeof *extremes);

    for (size_t i = 0; i < count; i++) {
        const struct shim_figure *mine = figure_at(report, i);

        sums[i] = (struct sums){mine->calls, mine->bytes, mine->time_ns, mine->wait_ns};
        extremes[i] = (struct extremes){{(double)mine->time_ns, shim_world.rank},
                                        {-(double)mine->time_ns, shim_world.rank}};
    }
    sums[count] = (struct sums){.time_ns = report->cpu_ns};

    int status =
        shim_combine(sums, (count + 1) * (sizeof *sums / sizeof(uint64_t)), MPI_UINT64_T, MPI_SUM);
    if (status == CORE_OK)
        status = shim_combine(extremes, 2 * count, MPI_DOUBLE_INT, MPI_MAXLOC);
    for (size_t i = 0; i < count; i++)
        *figure_at(report, i) =
            (struct shim_figure){figure_at(report, i)->row,
                                 sums[i].calls,
                                 sums[i].bytes,
                                 sums[i].time_ns,
                                 sums[i].wait_ns,
                                 .least_ns = (uint64_t)-extremes[i].negated_least.value,
                                 .most_ns = (uint64_t)extremes[i].most.value,
                                 .least_rank = extremes[i].negated_least.rank,
                                 .most_rank = extremes[i].most.rank};
    report->cpu_ns = sums[count].time_ns;
    free(extremes);
    free(sums);
    return status;
}

static int collect(struct shim_report *report)
{
    struct shim_row_set set;

    shim_figures_find(&set);

    int status = shim_combine(set.words, CORE_LENGTH(set.words), MPI_UINT64_T, MPI_BOR);
    if (status != CORE_OK)
        return status;
    /* The last rank has come. */
    read_clocks(report);
    if (shim_figures_take(&set, report) != CORE_OK)
        shim_world_stop(true);
    if ((status = combine_figures(report)) == CORE_OK && is_wanted && !label.unserved)
        status = shim_lateness_find(report);
    shim_figures_sort(report);
    return status;
}

/* It was asked for, so it shows at any level. */
static void tell_verified(const struct shim_report *report)
{
    uint64_t checked = shim_figures_verified(report);

    core_log(CORE_LOG_ERROR,
             "PGSHIM_VERIFY checked %" PRIu64 " calls, summed over %d rank%s%s; %" PRIu64
             " more went to stock MPI",
             checked, report->ranks, report->ranks == 1 ? "" : "s",
             checked > 0 ? ", and all were right" : "",
             report->totals[SHIM_KIND_COLLECTIVE].calls - checked);
}

void shim_report_finish(void)
{
    struct shim_report report = label;

    if (!shim_counters.is_on)
        return;
    shim_stopwatch_stop();
    shim_partial_enter_finalize();
    report.unserved = shim_unserved_reason;
    report.counts_one_rank = shim_world.comm == pmpi.comm_self;

    int status = collect(&report);
    shim_partial_stop();
    if (status == CORE_OK && shim_world.rank == 0 && report.is_verified)
        tell_verified(&report);
    if (status == CORE_OK && shim_world.rank == 0 && is_wanted)
        status = shim_report_write(&report);
    if (status != CORE_OK)
        core_log(CORE_LOG_ERROR, "%s", core_error_text());
    free(report.rows);
}
