/* What a report says. Free of mpi.h. */
#pragma once

#include "core/outlook.h"
#include "core/place.h"
#include "core/status.h"
#include "shim/report/counters.h"

#include <time.h>

enum { SHIM_MOST_HOST_NAMES = 64 };

/* Of a row, or of all rows of a kind. */
struct shim_figure {
    int row;
    uint64_t calls, bytes, time_ns, wait_ns, late_ns; /* summed over the counted ranks */
    uint64_t least_ns, most_ns;
    int least_rank, most_rank;
};

struct shim_late_rank {
    int rank;
    const char *host;
    uint64_t caused_ns; /* summed over the ranks that waited */
};

struct shim_report {
    int ranks, hosts;
    const char *mpi;                         /* the first line of its version */
    const char *unserved;                    /* why every call went to stock MPI; usually NULL */
    const char *transport;                   /* the variables that rank 0's MPI got; may be NULL */
    bool is_untuned;                         /* as in struct core_outlook */
    char job[80];                            /* empty without a scheduler */
    const struct core_host_name *host_names; /* of each host; may be NULL */
    time_t date;
    uint64_t wall_ns, cpu_ns;

    bool counts_one_rank;
    bool is_partial;     /* the job has not reached MPI_Finalize */
    int open_line;       /* if so, of the call that is under way, or -1 */
    bool is_in_finalize; /* which has no line */
    uint64_t open_ns;

    bool times_all; /* and not only collectives */
    bool is_verified;
    bool knows_lateness;
    size_t late_rank_count;
    struct shim_late_rank late_ranks[CORE_MOST_LATE_RANKS]; /* the worst first */

    struct shim_figure totals[SHIM_KIND_COUNT];
    struct shim_figure *rows; /* release them with free */
    size_t row_count;
};

/* A bit for each row. */
struct shim_row_set {
    uint64_t words[(SHIM_ROW_COUNT + 63) / 64];
};

/* The rows in which this process has counted a call. */
void shim_figures_find(struct shim_row_set *out_set);

/* Fills in this process's figures of those rows, in their order, and its totals. */
int shim_figures_take(const struct shim_row_set *set, struct shim_report *report);

/* Sorts the rows by time, the longest first. */
void shim_figures_sort(struct shim_report *report);

/* The results that PGSHIM_VERIFY has checked. */
uint64_t shim_figures_verified(const struct shim_report *report);

static inline struct shim_line shim_figure_line(const struct shim_figure *figure)
{
    return shim_line_at(figure->row / CORE_SIZE_CLASSES);
}
