/* What the shim reported of a job (PGSHIM_REPORT=FILE), read back. */
#pragma once

#include "core/outlook.h"
#include "core/route.h"
#include "tools/page.h"

/* Counts are summed over ranks. Times are for the mean rank. NAN stands for what the file lacks. */
struct job_row {
    const char *collective; /* or the name of another call; in a total, the kind */
    const char *engine;     /* NULL unless it is a collective */
    const char *reason;     /* NULL unless the calls fell back */
    const char *kind;       /* of a row in `others` */
    double calls, bytes, min_bytes, max_bytes, seconds, wait_seconds, late_seconds;
    double least_seconds, least_rank, most_seconds, most_rank; /* over the ranks */
};

/* Any text may be NULL. Where reports add up, texts and late ranks are those of the last. */
struct job {
    const char *program, *id, *date, *version, *mpi;
    const char *host_names; /* the first few */
    const char *unserved;   /* why every call went to stock MPI; usually NULL */
    const char *transport;  /* the variables that pgshim gave the MPI */
    bool is_untuned;        /* as in struct core_outlook */
    double ranks, counted_ranks, hosts, wall_seconds;
    double cpu_seconds, late_seconds; /* of the mean rank */
    double verified_calls;            /* by PGSHIM_VERIFY, summed over ranks */
    bool is_partial;                  /* it never reached MPI_Finalize */
    const char *inside;               /* the call that rank 0 was then in */
    double inside_seconds;
    bool has_totals; /* all of MPI was timed */
    /* Collectives between ranks; all other calls, with the collectives of one rank; the kinds. */
    struct job_row *rows, *others, *totals;
    size_t row_count, other_count, total_count;
    struct core_late_rank late_ranks[CORE_MOST_LATE_RANKS];
    size_t late_rank_count;
    struct page_table measured; /* the routes that its first such report has timed */
};

enum { JOB_MAX_ROWS = 10000 };

/* Adds the report in `text` to a job that starts zeroed. Errors name `path`. */
int job_add_report(struct job *job, const char *path, const char *text);

/* The sum of the `rows` of one collective, or of all if NULL. Its engine is the busiest one. */
struct job_row job_total(const struct job *job, const char *collective);

/* CORE_REASON_NONE also if it is one that only another release knows. */
enum core_reason job_reason(const char *text);

/* The row's time, less what is known to be waiting for late ranks. */
double job_own_seconds(const struct job_row *row);

struct core_outlook job_outlook(const struct job *job);

/* "4 ranks on 2 hosts, Open MPI 4.1.4". */
const char *job_describe(const struct job *job);
/* The same, with the program, job, date, hosts and release. */
const char *job_identify(const struct job *job);

/* Each fallback's calls, time, reason and remedy. */
struct page_table job_fallbacks(const struct job *job);
/* The same, but for remedies that would save too little to notice. */
void job_show_fallbacks(struct page *page, const struct job *job);

void job_show(struct page *page, const struct job *job);
