#include "tools/survey/gain.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

/* Over the best MPI at each point of the sweep of docs/performance.md; rounded down. */
static double speedup_in_host(const struct job_row *row)
{
    if (row->max_bytes <= 4 * CORE_KIB)
        return 2;
    return row->max_bytes <= 32 * CORE_KIB ? 1.3 : 1.1;
}

/* The sweep's gain there is from no real network, so only a part of it is believed, and only for
 * the blocking calls that gain there at most sizes. */
static double speedup_between_hosts(const struct job_row *row)
{
    static const char gainers[] = "@(barrier|allreduce|allgather?(v)|reduce_scatter?(_block))";

    return fnmatch(gainers, row->collective, FNM_EXTMATCH) == 0 ? 1.2 : 1;
}

/* With one rank a host, pgshim is only level with stock MPI. */
static double expected_speedup(const struct job *job, const struct job_row *row)
{
    if (job->ranks <= job->hosts)
        return 1;
    return job->hosts == 1 ? speedup_in_host(row) : speedup_between_hosts(row);
}

static double engine_speedup(const struct job_row *row)
{
    if (strcmp(row->engine, "shm") == 0)
        return speedup_in_host(row);
    return fnmatch("shm+*", row->engine, 0) == 0 ? speedup_between_hosts(row) : 1;
}

/* Where a report has no late time, no call is believed to move data for longer than this. */
static double moving_seconds(const struct job *job, const struct job_row *row)
{
    double slowest_s = (100e-6 * row->calls + 2e-9 * row->bytes) / job->counted_ranks;

    return fmin(fmax(job_own_seconds(row), 0), isnan(row->late_seconds) ? slowest_s : INFINITY);
}

struct gain gain_of(const struct job *job)
{
    struct gain gain = {0};

    /* The checks of PGSHIM_VERIFY take far longer than the calls. */
    if (job->ranks == 1 || job->verified_calls > 0)
        return gain;
    for (const struct job_row *row = job->rows; row < job->rows + job->row_count; row++) {
        enum core_reason reason = job_reason(row->reason);
        double own_s = moving_seconds(job, row);

        if (core_reason_is_forced(reason) || reason == CORE_REASON_DESELECTED)
            gain.likely_s += own_s * (1 - 1 / expected_speedup(job, row));
        else if (!row->reason)
            gain.had_s += own_s * (engine_speedup(row) - 1);
    }
    return gain;
}
