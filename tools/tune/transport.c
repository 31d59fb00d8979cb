#include "tools/tune/transport.h"

#include "tools/page.h"
#include "tools/tune/launch.h"
#include "tools/tune/verdict.h"

#include <math.h>

/* A trial must beat an earlier one, which changes less, by this much. */
#define LEAST_LEAD 1.03

struct trial {
    struct mpi_tuning tuning;
    struct tune_runs runs;
    struct tune_verdict verdict;
};

struct race {
    char **argv;
    double timeout_s;
    struct tune_runs stock;
    struct trial *trials;
    size_t trial_count;
};

/* Adds a job's figures to `runs`, or returns why it cannot. `tuning` is NULL for the defaults. */
static const char *run_job(struct race *race, const struct mpi_tuning *tuning,
                           struct tune_runs *runs)
{
    struct tune_launch launch = {
        .argv = race->argv,
        .transport = tuning ? tools_format("%s", mpi_tuning_text(tuning).text) : "off",
        .progress = tools_format("timing the MPI's transport, round %zu", runs->count + 1),
        .timeout_s = tuning ? race->timeout_s : 0,
        .is_quiet = tuning};

    tune_launch(&launch);
    if (launch.failure)
        return tools_format("the benchmark %s", launch.failure);

    const struct tune_figures *figures = tune_figures_parse(launch.output);

    if (!figures || (race->stock.count && !tune_figures_match(figures, race->stock.at[0])))
        return "the benchmark printed no results of the neighbour exchange, or only some";
    if (tuning && figures->obstacle)
        return tools_format("not tried: %s", figures->obstacle);
    if (!tuning)
        race->timeout_s = fmax(race->timeout_s, 60 + 10 * launch.seconds);
    runs->at[runs->count++] = figures;
    return NULL;
}

static void list_trials(struct race *race, const char *mpi)
{
    race->trials = tools_alloc(mpi_transport_count * MPI_MOST_TRIALS, sizeof *race->trials);
    for (size_t i = 0; i < mpi_transport_count * MPI_MOST_TRIALS; i++) {
        const struct mpi_transport *transport = &mpi_transports[i / MPI_MOST_TRIALS];
        const size_t *values = transport->trials[i % MPI_MOST_TRIALS];

        if (values[0] && mpi_transport_suits(transport, mpi))
            race->trials[race->trial_count++] = (struct trial){
                {transport, {values[0], values[1], values[2]}}, .verdict.speed = NAN};
    }
}

/* Each round starts with another trial. Returns whether any is still open. */
static bool run_trials(struct race *race)
{
    bool is_open = false;

    for (size_t i = 0; i < race->trial_count; i++) {
        struct trial *trial = &race->trials[(i + race->stock.count - 1) % race->trial_count];

        if (trial->verdict.state != TUNE_OPEN)
            continue;
        const char *failure = run_job(race, &trial->tuning, &trial->runs);

        trial->verdict = failure ? (struct tune_verdict){TUNE_FAILS, failure, NAN}
                                 : tune_judge(&race->stock, &trial->runs);
        is_open |= trial->verdict.state == TUNE_OPEN;
    }
    return is_open;
}

/* Returns why there is no result, or NULL. */
static const char *run_race(struct race *race)
{
    const char *failure = run_job(race, NULL, &race->stock);

    if (race->stock.count == 0)
        return failure;
    if (race->stock.at[0]->ranks_per_host < 2)
        return "no two ranks share a host";
    list_trials(race, race->stock.at[0]->mpi);
    if (race->trial_count == 0)
        return "pgshim knows no settings of this MPI";
    while (!failure && run_trials(race))
        failure = run_job(race, NULL, &race->stock);
    return failure;
}

static const struct trial *best_of(const struct race *race)
{
    const struct trial *best = NULL;

    for (const struct trial *each = race->trials; each < race->trials + race->trial_count; each++)
        if (each->verdict.state == TUNE_WINS &&
            (!best || each->verdict.speed > LEAST_LEAD * best->verdict.speed))
            best = each;
    return best;
}

struct tune_transport tune_transport_find(const struct benchmark *benchmark)
{
    static char *const flags[] = {"--neighbours", "--rounds", "3", "--batch", "2ms", NULL};
    struct race race = {.argv = benchmark_command_with(benchmark, flags)};
    const char *failure = run_race(&race);
    const struct tune_figures *first = race.stock.at[0];
    struct tune_transport result = {0};

    if (failure || !first) {
        printf("The MPI's transport was not timed: %s.\n\n", page_plain(failure));
        return result;
    }

    const struct trial *best = best_of(&race);

    printf("The transport of %s with %d ranks a host, as a multiple of its speed now:\n",
           page_plain(first->mpi), first->ranks_per_host);
    for (const struct trial *each = race.trials; each < race.trials + race.trial_count; each++) {
        printf("  %s\n      %s%s\n", mpi_tuning_text(&each->tuning).text,
               isnan(each->verdict.speed) ? "" : tools_format("%.2fx, ", each->verdict.speed),
               each == best           ? "kept"
               : each->verdict.reason ? page_plain(each->verdict.reason)
                                      : "but another is kept");
        if (each->runs.count > 0)
            result = (struct tune_transport){first->mpi, .ranks_per_host = first->ranks_per_host};
    }
    puts(best ? "" : "The MPI keeps the settings that it has.\n");
    if (best) {
        result.winner = best->tuning;
        result.speed = best->verdict.speed;
    }
    return result;
}
