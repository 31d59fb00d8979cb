#include "shim/report/partial.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"
#include "shim/report/stopwatch.h"
#include "shim/report/write.h"

#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_PAUSE_S = 30, EXIT_WAIT_S = 5 };

static const struct shim_report *blank;
static shim_report_clock_fn *clocks;
static pthread_t writer;
static _Atomic pid_t owner; /* of that thread, while it runs; a forked child has none */
static sem_t is_over;
static _Atomic uint64_t finalize_ns;
static atomic_bool has_finalized;

static void write_now(void)
{
    struct shim_report report = *blank;
    struct shim_row_set set;

    report.is_partial = report.counts_one_rank = true;
    shim_figures_find(&set);
    report.open_line = shim_stopwatch_peek(&report.open_ns);
    if ((report.is_in_finalize = finalize_ns > 0)) {
        report.open_line = -1;
        report.open_ns = core_clock_ns() - finalize_ns;
    }

    int status = shim_figures_take(&set, &report);
    if (status == CORE_OK) {
        clocks(&report);
        shim_figures_sort(&report);
        status = shim_report_write(&report);
    }
    if (status != CORE_OK)
        core_log(CORE_LOG_INFO, "%s", core_error_text());
    free(report.rows);
}

static void *keep_writing(void *unused)
{
    bool is_last = false;

    for (size_t pause_s = 1; !is_last; pause_s = core_min(2 * pause_s, LONGEST_PAUSE_S)) {
        struct timespec until = core_thread_deadline(pause_s);

        is_last = sem_timedwait(&is_over, &until) == 0;
        if (!has_finalized)
            write_now();
    }
    return unused;
}

void shim_partial_start(const struct shim_report *label, shim_report_clock_fn *read_clocks)
{
    if (!shim_report_can_be_replaced())
        return;
    blank = label;
    clocks = read_clocks;
    write_now();
    sem_init(&is_over, 0, 0);
    if (core_thread_start(&writer, "pgshim-report", keep_writing, NULL) == CORE_OK)
        owner = getpid();
    else
        core_log(CORE_LOG_INFO, "the report waits for MPI_Finalize: %s", core_error_text());
}

void shim_partial_enter_finalize(void)
{
    finalize_ns = core_clock_ns();
}

static bool tell_writer(void)
{
    return atomic_exchange(&owner, 0) == getpid() && sem_post(&is_over) == 0;
}

void shim_partial_stop(void)
{
    has_finalized = true;
    if (tell_writer())
        pthread_join(writer, NULL);
}

/* The program may exit from a signal handler, holding a lock that the writer needs. */
static __attribute__((destructor)) void write_at_exit(void)
{
    if (owner && tell_writer())
        core_thread_join_within(writer, EXIT_WAIT_S);
}
