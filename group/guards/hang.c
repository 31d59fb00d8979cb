#include "group/guards/hang.h"

#include "core/clock.h"
#include "core/log.h"

enum { MAX_HOSTS = 4, MAX_RUNS = 6 };

double group_hang_seconds(struct group_hang_timer *timer, uint64_t waited_ns)
{
    uint64_t now_ns = core_clock_ns();

    if (timer->start_ns == 0)
        timer->start_ns = now_ns - waited_ns;
    return (double)(now_ns - timer->start_ns) / CORE_NS_PER_S;
}

enum group_hang_stage group_hang_stage(const struct group_hang_timer *timer, double seconds)
{
    if (core_settings.timeout_s > 0 && seconds >= core_settings.timeout_s)
        return GROUP_HANG_TIMEOUT;
    if (core_settings.hang_warn_s > 0 && seconds >= core_settings.hang_warn_s && !timer->warned)
        return GROUP_HANG_WARN;
    return GROUP_HANG_NOT_YET;
}

int group_hang_speak(struct group_hang_timer *timer, enum group_hang_stage stage, const char *call,
                     const char *whom)
{
    double seconds = group_hang_seconds(timer, 0);

    if (stage == GROUP_HANG_TIMEOUT)
        return core_fail(CORE_ERR_TIMEOUT, "PGSHIM_TIMEOUT: %s has waited %.1f s for %s", call,
                         seconds, whom);
    core_log(CORE_LOG_WARN, "%s has waited %.1f s for %s", call, seconds, whom);
    timer->warned = true;
    return CORE_OK;
}

/* The marked ranks, of all hosts if `host` is NULL. */
struct choice {
    const struct core_place *places, *host;
    const bool *marks;
    int count;
};

static bool is_chosen(const struct choice *choice, int rank)
{
    return rank < choice->count && choice->marks[rank] &&
           (!choice->host || choice->places[rank].host == choice->host->host);
}

static void list_runs(FILE *out, const struct choice *choice)
{
    for (int rank = 0, runs = 0; rank < choice->count && runs <= MAX_RUNS; rank++) {
        int first = rank;

        if (!is_chosen(choice, rank))
            continue;
        while (is_chosen(choice, rank + 1))
            rank++;
        if (runs++ == MAX_RUNS)
            fputs(",...", out);
        else
            fprintf(out, first == rank ? "%s%d" : "%s%d-%d", runs > 1 ? "," : "", first, rank);
    }
}

void group_hang_list_ranks(FILE *out, const bool *marks, int count)
{
    list_runs(out, &(struct choice){.marks = marks, .count = count});
}

void group_hang_list(FILE *out, const struct core_place *places, bool *marks, int count)
{
    int hosts = 0, unlisted = 0;

    for (int first = 0; first < count; first++) {
        struct choice choice = {places, &places[first], marks, count};
        int chosen = 0;

        if (marks[first] && hosts == MAX_HOSTS)
            unlisted++;
        if (!marks[first] || hosts == MAX_HOSTS)
            continue;
        for (int rank = first; rank < count; rank++)
            chosen += is_chosen(&choice, rank);
        fprintf(out, "%srank%s ", hosts++ ? ", " : "", chosen > 1 ? "s" : "");
        list_runs(out, &choice);
        fprintf(out, " on %s", places[first].name);
        for (int rank = first; rank < count; rank++)
            marks[rank] = marks[rank] && !is_chosen(&choice, rank);
    }
    if (unlisted > 0)
        fprintf(out, " and %d more on other hosts", unlisted);
}
