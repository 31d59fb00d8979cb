#include "core/outlook.h"

#include <math.h>

enum { MOST_NAMED = 4 };

struct percent {
    char text[16];
};

/* As integers: the program may have chosen a locale with a decimal comma. Threads that call MPI at
 * once can add up to more than the whole. */
static struct percent percent(double part, double whole)
{
    int tenths = !(part > 0) ? 0 : part < whole ? (int)(1000 * part / whole + 0.5) : 1000;
    struct percent out;

    snprintf(out.text, sizeof out.text, "%d.%d%%", tenths / 10, tenths % 10);
    return out;
}

/* A rank is named if it causes a tenth of the waiting, and a third more than its even part. */
static void print_late_ranks(FILE *out, const struct core_outlook *outlook)
{
    const struct core_late_rank *ranks = outlook->late_ranks;
    double least_s = fmax(0.1, 4.0 / 3 / outlook->ranks) * outlook->late_s, named_s = 0;
    size_t count = 0;

    while (count < core_min(outlook->late_rank_count, MOST_NAMED) &&
           ranks[count].seconds >= least_s)
        named_s += ranks[count++].seconds;
    if (count == 0 && outlook->late_rank_count > 0)
        fprintf(out, "; no rank stands out, and rank %d caused the most, %s", ranks->rank,
                percent(ranks->seconds, outlook->late_s).text);
    if (count > 0)
        fprintf(out, "; %s of it for", percent(named_s, outlook->late_s).text);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "%s rank %d", i == 0 ? "" : i + 1 < count ? "," : " and", ranks[i].rank);
        if (ranks[i].host)
            fprintf(out, " (%s)", ranks[i].host);
    }
}

/* The size classes from 513 B to 256 KiB hold the sizes that a transport's settings speed up. */
void core_outlook_add_messages(struct core_outlook *outlook, double max_bytes, double calls,
                               double seconds)
{
    outlook->message_calls += calls;
    if (max_bytes >= 4 * CORE_KIB && max_bytes <= 256 * CORE_KIB) {
        outlook->tunable_calls += calls;
        outlook->tunable_s += seconds;
    }
}

/* A wait has no size, so waits are shared out by calls. Tuning saves about half at best. */
static void print_tuning(FILE *out, const struct core_outlook *outlook, char separator)
{
    if (!outlook->is_untuned || !(outlook->tunable_calls > 0))
        return;

    double seconds =
        outlook->tunable_s + outlook->wait_s * outlook->tunable_calls / outlook->message_calls;

    if (seconds >= 2 * CORE_NOTICEABLE_SHARE * outlook->wall_s)
        fprintf(
            out,
            "Point-to-point messages of middle size took about %s of the run; `pgshim tune` may "
            "find settings of the MPI that speed them up.%c",
            percent(seconds, outlook->wall_s).text, separator);
}

void core_outlook_print(FILE *out, const struct core_outlook *outlook, char separator)
{
    double wall_s = outlook->wall_s, noticeable_s = CORE_NOTICEABLE_SHARE * wall_s;

    if (isnan(outlook->mpi_s))
        fprintf(out, "Collectives took %s of the run", percent(outlook->collective_s, wall_s).text);
    else
        fprintf(out, "MPI took %s of the run, and its collectives %s",
                percent(outlook->mpi_s, wall_s).text, percent(outlook->collective_s, wall_s).text);
    fprintf(out, ".%c", separator);
    if (outlook->collective_s > 0 && !isnan(outlook->late_s)) {
        fprintf(out, "Of the time in collectives, %s was waiting for late ranks",
                percent(outlook->late_s, outlook->collective_s).text);
        if (outlook->late_s >= noticeable_s)
            print_late_ranks(out, outlook);
        fprintf(out, ".%c", separator);
    }
    if (outlook->served_s > 0)
        fprintf(out,
                "pgshim's engines had %s of the time in collectives, and could save at most %s of "
                "the run by taking more",
                percent(outlook->served_s, outlook->collective_s).text,
                percent(outlook->open_s, wall_s).text);
    else
        fprintf(out, "pgshim could save at most %s of the run%s",
                percent(outlook->open_s, wall_s).text,
                outlook->open_s < noticeable_s ? ", too little to notice" : "");
    fprintf(out, ".%c", separator);
    print_tuning(out, outlook, separator);
}
