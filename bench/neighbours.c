#include "bench/neighbours.h"

#include "bench/figures.h"
#include "bench/leeway.h"
#include "bench/timing.h"
#include "core/pcontrol.h"
#include "mpi/transport/transport.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_IN_FLIGHT = 1024 };
#define BUFFER_BYTES (16 * CORE_MIB)

struct ring {
    int rank, size, sides[2];
    double *sent, *received;
    MPI_Request requests[2 * MOST_IN_FLIGHT];
    const struct pattern *pattern;
    int least_count, count; /* of doubles in a message */
    double stamp;
    struct bench_pair pair;
};

struct pattern {
    const char *name;
    void (*exchange)(struct ring *ring, int to, int from);
    int messages;
    size_t sizes_bytes[10]; /* ends with 0 */
};

static void receive_first(struct ring *ring, int to, int from)
{
    MPI_Irecv(ring->received, ring->count, MPI_DOUBLE, from, 0, MPI_COMM_WORLD, ring->requests);
    MPI_Send(ring->sent, ring->count, MPI_DOUBLE, to, 0, MPI_COMM_WORLD);
    MPI_Wait(ring->requests, MPI_STATUS_IGNORE);
}

static void both_at_once(struct ring *ring, int to, int from)
{
    MPI_Sendrecv(ring->sent, ring->count, MPI_DOUBLE, to, 0, ring->received, ring->count,
                 MPI_DOUBLE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void start_sends(struct ring *ring, int to)
{
    for (int i = 0; i < ring->pattern->messages; i++)
        MPI_Isend(ring->sent + i * ring->count, ring->count, MPI_DOUBLE, to, i, MPI_COMM_WORLD,
                  &ring->requests[i]);
}

static void start_receives(struct ring *ring, int from)
{
    for (int i = 0; i < ring->pattern->messages; i++)
        MPI_Irecv(ring->received + i * ring->count, ring->count, MPI_DOUBLE, from, i,
                  MPI_COMM_WORLD, &ring->requests[ring->pattern->messages + i]);
}

static void wait_for_all(struct ring *ring)
{
    static MPI_Status statuses[2 * MOST_IN_FLIGHT];

    MPI_Waitall(2 * ring->pattern->messages, ring->requests, statuses);
}

static void many_in_flight(struct ring *ring, int to, int from)
{
    start_receives(ring, from);
    start_sends(ring, to);
    wait_for_all(ring);
}

static void pile_up(struct ring *ring, int to, int from)
{
    start_sends(ring, to);
    MPI_Probe(from, ring->pattern->messages - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void unexpected(struct ring *ring, int to, int from)
{
    pile_up(ring, to, from);
    start_receives(ring, from);
    wait_for_all(ring);
}

/* Programs' messages are seldom a power of two, where the MPIs' limits lie. */
static const struct pattern patterns[] = {
    {BENCH_FIGURE_SEND,
     receive_first,
     1,
     {8, 400, 3000, 6000, 12000, 24000, 48000, 100000, 1000000}},
    {BENCH_FIGURE_SENDRECV, both_at_once, 1, {2000, 8000, 16000, 32000, 64000, 250000}},
    {"many", many_in_flight, 256, {64, 1000}},
    {"several", many_in_flight, 8, {6000, 48000}},
    {"unexpected", unexpected, 1, {6000, 48000}},
    {"flood", unexpected, MOST_IN_FLIGHT, {1000}},
};

/* With each side in turn. As in a program, what is sent has just been written, what comes is read,
 * and lengths vary a little: one length would keep its place in the cache lines of the MPI's
 * queues, which makes a tiny message 15% faster or slower for a whole job. */
static void exchange(void *context, bool stock, size_t calls)
{
    struct ring *ring = context;

    (void)stock;
    for (size_t call = 0; call < calls; call++) {
        double stamp = ++ring->stamp;

        ring->count = ring->least_count + (int)(core_mix(0, (uint64_t)stamp) % 8);
        int count = ring->count * ring->pattern->messages, wrong = 0;

        for (int i = 0; i < count; i++)
            ring->sent[i] = stamp;
        ring->pattern->exchange(ring, ring->sides[call % 2], ring->sides[1 - call % 2]);
        for (int i = 0; i < count; i += CORE_LINE_BYTES / (int)sizeof stamp)
            wrong |= ring->received[i] != stamp;
        if (wrong) {
            fprintf(stderr, "pgshim-bench: rank %d got a wrong message\n", ring->rank);
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        }
    }
}

static double largest(void *context, double value)
{
    (void)context;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static void time_pattern(struct ring *ring, size_t bytes, const struct bench_options *options)
{
    struct bench_timer timer = {.run = exchange,
                                .largest = largest,
                                .context = ring,
                                .rounds = options->rounds,
                                .batch_s = options->batch_s};

    ring->least_count = (int)(bytes / sizeof(double));
    exchange(ring, false, 40 / (size_t)ring->pattern->messages); /* MPIs find their fast way late */
    double before_ns = largest(NULL, bench_pair_distance_ns(&ring->pair));
    double seconds = bench_time(&timer).ours_s;
    double after_ns = largest(NULL, bench_pair_distance_ns(&ring->pair));
    bool has_moved = fmax(before_ns, after_ns) > BENCH_SAME_DISTANCE * fmin(before_ns, after_ns);

    if (ring->rank == 0)
        bench_figure_print(BENCH_MICROSECONDS, ring->pattern->name, bytes, seconds * 1e6,
                           has_moved ? 0 : (before_ns + after_ns) / 2);
}

/* What is shared counts once over all ranks. */
static double own_memory_bytes(void)
{
    FILE *file = fopen("/proc/self/smaps", "re");
    double sum_kib = 0;

    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, "Pss:", 4) == 0)
            sum_kib += strtod(line + 4, NULL);
    if (file)
        fclose(file);
    return sum_kib * CORE_KIB;
}

/* While every rank holds messages that it has not asked for yet. */
static void measure_memory(struct ring *ring)
{
    static const struct pattern pile = {.messages = 128, .sizes_bytes = {24000, 48000, 100000}};
    double host_bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);

    ring->pattern = &pile;
    for (const size_t *bytes = pile.sizes_bytes; *bytes; bytes++) {
        ring->count = (int)(*bytes / sizeof(double));
        pile_up(ring, ring->sides[0], ring->sides[1]);
        double percent = 100 * own_memory_bytes() / host_bytes;

        start_receives(ring, ring->sides[1]);
        wait_for_all(ring);
        MPI_Allreduce(MPI_IN_PLACE, &percent, 1, MPI_DOUBLE, MPI_SUM, ring->pair.host);
        percent = largest(NULL, percent);
        if (ring->rank == 0)
            bench_figure_print(BENCH_PERCENT, "memory", *bytes, percent, 0);
    }
}

static void print_labels(const struct ring *ring)
{
    static char version[8192]; /* MPICH's limit: the library may not be that of mpi.h */
    const char *applied = "", *obstacle = "pgshim is not loaded";
    int length, ranks_here;

    MPI_Get_library_version(version, &length);
    MPI_Pcontrol(CORE_PCONTROL_TRANSPORT, &applied, &obstacle);
    MPI_Comm_size(ring->pair.host, &ranks_here);
    double ranks_per_host = largest(NULL, ranks_here);

    if (ring->rank == 0)
        printf(BENCH_LABEL_MPI "%s\n" BENCH_LABEL_RANKS "%.0f\n%s%s\n" BENCH_FIGURES_HEADER "\n",
               mpi_name_of(version).text, ranks_per_host,
               *applied ? BENCH_LABEL_TUNED : BENCH_LABEL_UNTUNED,
               *applied    ? applied
               : *obstacle ? obstacle
                           : "no settings were given");
}

void bench_neighbours(const struct bench_options *options)
{
    static struct ring ring;

    MPI_Comm_rank(MPI_COMM_WORLD, &ring.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ring.size);
    ring.sides[0] = (ring.rank + 1) % ring.size;
    ring.sides[1] = (ring.rank + ring.size - 1) % ring.size;
    ring.sent = calloc(2, BUFFER_BYTES);
    if (!ring.sent) {
        fputs("pgshim-bench: out of memory\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    ring.received = ring.sent + BUFFER_BYTES / sizeof(double);
    bench_pair_open(&ring.pair);
    print_labels(&ring);
    for (size_t i = 0; i < CORE_LENGTH(patterns); i++) {
        ring.pattern = &patterns[i];
        for (const size_t *bytes = patterns[i].sizes_bytes; *bytes; bytes++)
            time_pattern(&ring, *bytes, options);
    }
    bench_leeway(&ring.pair, ring.sent);
    measure_memory(&ring);
    bench_pair_close(&ring.pair);
    free(ring.sent);
}
