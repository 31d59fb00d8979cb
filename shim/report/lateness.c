#include "shim/report/lateness.h"

#include "core/clock.h"
#include "shim/report/combine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 8192,
    MOST_SAMPLES = SLOTS / 4, /* so that few lose their slot to another */
    /* A late rank still has a visit that weighs this much less than the wait that it caused. */
    WITNESS_MARGIN = 2,
    /* Each collective has its own track, since a late rank may run ahead through other calls before
     * it is waited for. Those with a root share a few, by root. */
    ROOT_TRACKS = 4,
    TRACKS = CORE_COLL_COUNT + ROOT_TRACKS,
};

/* How far hosts' clocks may be apart at the two ends of the run, and drift in between. */
#define CLOCK_ERROR_NS 50e3
#define CLOCK_DRIFT 1e-6

/* Each word is the greatest that any rank has. */
struct election {
    int64_t span_ns, threshold;
    int64_t slots[SLOTS]; /* a visit's priority, and below it some bits of its key */
};

struct witnesses {
    struct shim_extreme last, root;
};

struct sample {
    struct election election;
    float threshold_ns; /* a visit that took this long is in it for sure */
    int count;
    int places[SLOTS]; /* of each slot among the samples, or -1 */
    struct witnesses witnesses[MOST_SAMPLES];
};

/* Of a row. The sample stands for this much. */
struct estimate {
    double time_ns, late_ns;
};

static uint64_t first_meeting_ns, last_meeting_ns; /* they count only between hosts */

static bool has_one_clock(void)
{
    return shim_world.job.host_count == 1;
}

/* The first barrier keeps the report's own work out of the figures. Ranks leave a second one
 * together, as none has gone to sleep in it. */
static int meet(uint64_t *out_ns)
{
    int status = CORE_OK;
    MPI_Request request;

    for (int i = 0; i < (has_one_clock() ? 1 : 2) && status == CORE_OK; i++)
        status = mpi_complete(pmpi.Ibarrier(shim_world.comm, &request), &request, "compare clocks");
    *out_ns = core_clock_ns();
    return status;
}

int shim_lateness_start(void)
{
    return meet(&first_meeting_ns);
}

static struct shim_track *track_of(struct shim_comm *comm, const struct shim_args *args)
{
    uint64_t index = args->coll;

    if (!comm->tracks) {
        comm->tracks = shim_allocate(2 * sizeof(struct shim_track[TRACKS]));
        for (uint64_t i = 0; i < 2 * (uint64_t)TRACKS; i++)
            comm->tracks[i] = (struct shim_track){core_mix(comm->lineage, ~i), comm->birth_ns};
    }
    if (core_coll_has_root(args->coll))
        index = CORE_COLL_COUNT +
                ((uint64_t)args->root + 2U * core_coll_is_to_root(args->coll)) % ROOT_TRACKS;
    return &comm->tracks[args->form == CORE_BLOCKING ? index : TRACKS + index];
}

struct shim_visit shim_lateness_visit(struct shim_comm *comm, const struct shim_args *args,
                                      enum shim_verdict verdict, uint64_t start_ns)
{
    bool is_alone = comm && comm->group.size == 1 && !comm->is_inter;

    /* A rank may be alone with its mistake. */
    if (!comm || comm->is_inter || is_alone || verdict == SHIM_INVALID)
        return (struct shim_visit){.is_alone = is_alone};

    bool is_root = core_coll_has_root(args->coll) && args->root == comm->group.rank;
    struct shim_visit visit = {.holds_all = args->form == CORE_BLOCKING &&
                                            core_coll_synchronises(args->coll) &&
                                            verdict != SHIM_EMPTY,
                               .only_sends = is_root ? core_coll_is_from_root(args->coll)
                                                     : core_coll_is_to_root(args->coll),
                               .is_the_root = is_root && core_coll_is_from_root(args->coll)};

    shim_visit_begin(track_of(comm, args), start_ns, &visit);
    return visit;
}

/* Floats that are not negative have the order of their bits. */
static int64_t word_of(float priority, uint64_t key)
{
    int32_t bits;

    memcpy(&bits, &priority, sizeof bits);
    return (int64_t)bits << 32 | (uint32_t)(key / SLOTS);
}

static float priority_in(int64_t word)
{
    int32_t bits = (int32_t)(word >> 32);
    float priority;

    memcpy(&priority, &bits, sizeof priority);
    return priority;
}

static float priority_of(const struct shim_visit *visit)
{
    return visit->time_ns / shim_visit_lot(visit);
}

/* False if too many are above the threshold. */
static bool give_places(struct sample *sample)
{
    sample->count = 0;
    for (int slot = 0; slot < SLOTS; slot++) {
        bool is_in = priority_in(sample->election.slots[slot]) > sample->threshold_ns;

        sample->places[slot] = is_in ? sample->count++ : -1;
    }
    return sample->count <= MOST_SAMPLES;
}

static int elect(struct shim_visits visits, struct sample *sample)
{
    struct election *election = &sample->election;

    *election = (struct election){(int64_t)(last_meeting_ns - first_meeting_ns),
                                  .threshold = word_of(visits.threshold_ns, 0)};
    for (const struct shim_visit *visit = visits.items; visit < visits.items + visits.count;
         visit++) {
        int64_t *slot = &election->slots[visit->key % SLOTS];
        int64_t word = word_of(priority_of(visit), visit->key);

        *slot = word > *slot ? word : *slot;
    }

    int status = shim_combine(election, sizeof *election / sizeof(int64_t), MPI_INT64_T, MPI_MAX);
    sample->threshold_ns = WITNESS_MARGIN * priority_in(election->threshold);
    while (!give_places(sample))
        sample->threshold_ns = 1.25F * sample->threshold_ns + 1;
    return status;
}

static struct witnesses *witnesses_of(struct sample *sample, const struct shim_visit *visit)
{
    size_t slot = visit->key % SLOTS;
    bool is_elected = (uint32_t)sample->election.slots[slot] == (uint32_t)word_of(0, visit->key);

    return is_elected && sample->places[slot] >= 0 ? &sample->witnesses[sample->places[slot]]
                                                   : NULL;
}

/* On a scale that all ranks share. Where ranks leave together, it needs no common clock. */
static double moment(const struct sample *sample, const struct shim_visit *visit, uint64_t ns)
{
    if (has_one_clock())
        return (double)ns;
    if (visit->holds_all)
        return -(double)(visit->end_ns - ns);
    return (double)(ns - first_meeting_ns) * (double)sample->election.span_ns /
           (double)(last_meeting_ns - first_meeting_ns);
}

static double error_ns(const struct shim_visit *visit)
{
    size_t away_ns = core_min(visit->end_ns - first_meeting_ns, last_meeting_ns - visit->end_ns);

    return has_one_clock() || visit->holds_all ? 0 : CLOCK_ERROR_NS + CLOCK_DRIFT * (double)away_ns;
}

static int testify(struct shim_visits visits, struct sample *sample)
{
    const struct shim_extreme nobody = {-INFINITY, 0};

    for (int i = 0; i < sample->count; i++)
        sample->witnesses[i] = (struct witnesses){nobody, nobody};
    for (const struct shim_visit *visit = visits.items; visit < visits.items + visits.count;
         visit++) {
        struct witnesses *witnesses = witnesses_of(sample, visit);
        struct shim_extreme mine = {moment(sample, visit, visit->start_ns), shim_world.rank};

        if (witnesses)
            *witnesses = (struct witnesses){mine, visit->is_the_root ? mine : nobody};
    }
    return shim_combine(sample->witnesses, 2 * (size_t)sample->count, MPI_DOUBLE_INT, MPI_MAXLOC);
}

static int by_row(const void *row, const void *figure)
{
    return *(const int *)row - ((const struct shim_figure *)figure)->row;
}

/*
 * How long the visit waited, and for whom. A request's time inside MPI is taken to lie at its end.
 *
 * A rank that has left before the last came may have waited for the root. If it only sends, it may
 * have been held until that last one took an earlier call's data.
 */
static struct shim_extreme wait_of(const struct sample *sample, const struct shim_visit *visit,
                                   const struct witnesses *witnesses)
{
    double end_ns = moment(sample, visit, visit->end_ns), slack_ns = error_ns(visit);
    bool has_met_all = witnesses->last.value <= end_ns + slack_ns;
    struct shim_extreme late = has_met_all ? witnesses->last : witnesses->root;

    if (!has_met_all && visit->only_sends)
        return (struct shim_extreme){visit->time_ns - visit->sending_ns, witnesses->last.rank};
    return (struct shim_extreme){late.value - slack_ns - (end_ns - visit->time_ns), late.rank};
}

static void weigh(struct sample *sample, const struct shim_visit *visit,
                  const struct shim_report *report, struct estimate *rows, double *caused_ns)
{
    const struct witnesses *witnesses = witnesses_of(sample, visit);
    const struct shim_figure *figure =
        bsearch(&visit->row, report->rows, report->row_count, sizeof *figure, by_row);

    if (!witnesses || !figure || priority_of(visit) <= sample->threshold_ns)
        return;

    struct shim_extreme wait = wait_of(sample, visit, witnesses);
    double scale = fmax(1, sample->threshold_ns / visit->time_ns);

    rows[figure - report->rows].time_ns += scale * visit->time_ns;
    if (wait.value > 0 && wait.value <= visit->time_ns && wait.rank != shim_world.rank) {
        rows[figure - report->rows].late_ns += scale * wait.value;
        caused_ns[wait.rank] += scale * wait.value;
    }
}

static void name_late_ranks(struct shim_report *report, double *caused_ns)
{
    const struct group_job *job = &shim_world.job;
    double sum_ns = 0, late_ns = (double)report->totals[SHIM_KIND_COLLECTIVE].late_ns;

    for (int rank = 0; rank < job->size; rank++)
        sum_ns += caused_ns[rank];
    while (report->late_rank_count < CORE_MOST_LATE_RANKS) {
        int worst = 0;

        for (int rank = 1; rank < job->size; rank++)
            worst = caused_ns[rank] > caused_ns[worst] ? rank : worst;
        if (caused_ns[worst] == 0)
            return;
        report->late_ranks[report->late_rank_count++] =
            (struct shim_late_rank){worst, job->host_names[job->seats[worst].host].text,
                                    (uint64_t)(late_ns * (caused_ns[worst] / sum_ns))};
        caused_ns[worst] = 0;
    }
}

/* A row's time is known, so only the late share of it comes from the sample. */
static void conclude(struct shim_report *report, const struct estimate *rows, double *caused_ns)
{
    for (size_t i = 0; i < report->row_count; i++) {
        struct shim_figure *row = &report->rows[i];

        if (rows[i].late_ns > 0)
            row->late_ns = core_min(
                (size_t)((double)row->time_ns * (rows[i].late_ns / rows[i].time_ns)), row->time_ns);
        report->totals[SHIM_KIND_COLLECTIVE].late_ns += row->late_ns;
        report->totals[SHIM_KIND_ALL].late_ns += row->late_ns;
    }
    name_late_ranks(report, caused_ns);
    report->knows_lateness = true;
}

int shim_lateness_find(struct shim_report *report)
{
    struct shim_visits visits = shim_visits_kept();
    size_t count = 2 * report->row_count + (size_t)shim_world.size;
    struct sample *sample = shim_allocate(sizeof *sample);
    struct estimate *rows =
        memset(shim_allocate(count * sizeof(double)), 0, count * sizeof(double));
    double *caused_ns = (double *)(rows + report->row_count);
    int status = has_one_clock() ? CORE_OK : meet(&last_meeting_ns);

    if (status == CORE_OK && (status = elect(visits, sample)) == CORE_OK)
        status = testify(visits, sample);
    for (size_t i = 0; status == CORE_OK && i < visits.count; i++)
        weigh(sample, &visits.items[i], report, rows, caused_ns);
    if (status == CORE_OK)
        status = shim_combine(rows, count, MPI_DOUBLE, MPI_SUM);
    if (status == CORE_OK && shim_world.rank == 0)
        conclude(report, rows, caused_ns);
    free(rows);
    free(sample);
    return status;
}
