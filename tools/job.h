/* What the shim reported of a job (PGSHIM_REPORT=FILE), read back. */
#pragma once

#include "tools/page.h"

/* Counts are summed over ranks. Times are for the mean rank. NAN stands for what the file lacks. */
struct job_row {
    const char *collective, *engine;
    const char *reason; /* NULL unless the calls fell back */
    double calls, bytes, min_bytes, max_bytes, seconds, wait_seconds;
};

struct job {
    const char *mpi;      /* may be NULL */
    const char *unserved; /* why every call went to stock MPI; usually NULL */
    double ranks, hosts, wall_seconds;
    double verified_calls; /* by PGSHIM_VERIFY, summed over ranks */
    bool is_partial;       /* it never reached MPI_Finalize */
    struct job_row *rows;
    size_t row_count;
    struct page_table measured; /* the routes that its first such report has timed */
};

enum { JOB_MAX_ROWS = 10000 };

/* Adds the report in `text` to a job that starts zeroed. Errors name `path`. */
int job_add_report(struct job *job, const char *path, const char *text);

/* The sum of the rows of one collective, or of all if NULL. Its engine is the busiest one. */
struct job_row job_total(const struct job *job, const char *collective);

/* "4 ranks on 2 hosts, Open MPI 4.1.4". */
const char *job_describe(const struct job *job);

/* Each fallback's calls, time, reason and remedy. */
struct page_table job_fallbacks(const struct job *job);
void job_show_fallbacks(struct page *page, const struct job *job);

void job_show(struct page *page, const struct job *job);
