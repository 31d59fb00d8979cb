/*
 * Times steps that mix collectives with other messages, through the shim and through PMPI:
 *
 *     make pgshim-traffic.mpich && ./pgshim run -- mpirun.mpich -n 2 ./pgshim-traffic.mpich [STEP]
 */
#include "bench/timing.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE(name) (stock ? PMPI_##name : MPI_##name)
#define WORLD MPI_COMM_WORLD

enum { NEIGHBOURS = 6, STANDING = 256, BURST = 20000, FETCHES = 1000 };

static int rank, size, boxes[STANDING], word;
static MPI_Request requests[STANDING];
static MPI_Status statuses[STANDING];

static void sum(bool stock)
{
    int total;

    SIDE(Allreduce)(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD);
}

static void start_halo(bool stock, int count)
{
    for (int i = 0; i < count; i++) {
        SIDE(Irecv)(&boxes[i], 1, MPI_INT, (rank + size - 1) % size, i, WORLD, &requests[i]);
        SIDE(Isend)(&word, 1, MPI_INT, (rank + 1) % size, i, WORLD, &requests[count + i]);
    }
}

/* With no collective: what counting costs. */
static void exchange(bool stock)
{
    start_halo(stock, NEIGHBOURS);
    SIDE(Waitall)(2 * NEIGHBOURS, requests, statuses);
}

static void halo(bool stock)
{
    exchange(stock);
    sum(stock);
}

static void overlap(bool stock, int count)
{
    start_halo(stock, count);
    sum(stock);
    SIDE(Waitall)(2 * count, requests, statuses);
}

static void overlap_one(bool stock)
{
    overlap(stock, 1);
}

static void overlap_six(bool stock)
{
    overlap(stock, NEIGHBOURS);
}

static void one_way(bool stock)
{
    for (int i = 0; i < NEIGHBOURS && rank < 2; i++)
        if (rank == 1)
            SIDE(Send)(&word, 1, MPI_INT, 0, 0, WORLD);
        else
            SIDE(Recv)(boxes, 1, MPI_INT, 1, 0, WORLD, statuses);
    sum(stock);
}

/* The receives stand, and nothing comes. */
static void testsome(bool stock)
{
    int count, indices[STANDING];

    SIDE(Testsome)(STANDING, requests, &count, indices, statuses);
    sum(stock);
}

static void unexpected(bool stock)
{
    for (int i = 0; rank == 1 && i < BURST; i++)
        SIDE(Send)(&word, 1, MPI_INT, 0, 0, WORLD);
    SIDE(Barrier)(WORLD);
    for (int taken = 0, found; rank == 0 && taken < BURST; taken += found) {
        SIDE(Iprobe)(MPI_ANY_SOURCE, 0, WORLD, &found, statuses);
        if (found)
            SIDE(Recv)(boxes, 1, MPI_INT, 1, 0, WORLD, statuses);
    }
}

static const struct step {
    const char *name;
    void (*run)(bool stock);
} steps[] = {{"exchange", exchange},     {"halo", halo},       {"overlap-1", overlap_one},
             {"overlap-6", overlap_six}, {"one-way", one_way}, {"testsome", testsome},
             {"unexpected", unexpected}};

static void run(void *step, bool stock, size_t calls)
{
    while (calls-- > 0)
        ((const struct step *)step)->run(stock);
}

static double largest(void *context, double value)
{
    (void)context;
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return value;
}

static void print_row(const char *name, double ours_s, double stock_s)
{
    if (rank == 0)
        printf("%-12s %10.2f %10.2f %7.2fx\n", name, ours_s * 1e6, stock_s * 1e6, stock_s / ours_s);
}

static void time_step(struct step step)
{
    int standing = step.run == testsome ? STANDING : 0;

    for (int i = 0; i < standing; i++)
        MPI_Irecv(&boxes[i], 1, MPI_INT, (rank + 1) % size, i, WORLD, &requests[i]);

    struct bench_times times =
        bench_time(&(struct bench_timer){run, largest, &step, true, 21, 0.002});
    for (int i = 0; i < standing; i++)
        MPI_Cancel(&requests[i]);
    MPI_Waitall(standing, requests, statuses);
    MPI_Barrier(WORLD);
    print_row(step.name, times.ours_s, times.stock_s);
}

static void compute(double seconds)
{
    for (double start = MPI_Wtime(); MPI_Wtime() - start < seconds;)
        ;
}

/* Rank 0 has waited long in a Barrier when rank 1 begins to send to it. */
static double stream_s(bool stock)
{
    compute(rank == 1 ? 0.4 : 0);

    double start = MPI_Wtime();
    for (int i = 0; rank == 1 && i < BURST; i++)
        SIDE(Send)(&word, 1, MPI_INT, 0, 0, WORLD);

    double seconds = rank == 1 ? MPI_Wtime() - start : 0;
    SIDE(Barrier)(WORLD);
    for (int i = 0; rank == 0 && i < BURST; i++)
        SIDE(Recv)(boxes, 1, MPI_INT, 1, 0, WORLD, statuses);
    return largest(NULL, seconds);
}

/* The median of rank 1's fetches from a counter on rank 0, which waits in a Barrier. */
static double fetch_s(bool stock)
{
    static double seconds[FETCHES];
    static long counter[8];
    long one = 1, task;
    MPI_Win window;

    MPI_Win_create(counter, sizeof counter, sizeof *counter, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    for (int i = 0; rank == 1 && i < FETCHES; i++) {
        double start = MPI_Wtime();

        SIDE(Fetch_and_op)(&one, &task, MPI_LONG, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        seconds[i] = MPI_Wtime() - start;
        compute(400e-6);
    }
    SIDE(Barrier)(WORLD);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return largest(NULL, bench_median(seconds, FETCHES));
}

static void time_once(const char *name, double (*seconds)(bool stock))
{
    seconds(true); /* MPI grows its pools */

    double stock_s = seconds(true);

    print_row(name, seconds(false), stock_s);
}

static bool is_chosen(const char *choice, const char *name)
{
    return !choice || strcmp(choice, name) == 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size < 2) {
        fputs("pgshim-traffic: start two ranks or more\n", stderr);
        return EXIT_FAILURE;
    }
    /* More than the shim leaves to stock MPI before it sets a communicator up. */
    for (int i = 0; i < 160; i++)
        MPI_Barrier(WORLD);
    if (rank == 0)
        printf("%-12s %10s %10s %8s\n", "us", "pgshim", "stock", "speed-up");
    for (size_t i = 0; i < CORE_LENGTH(steps); i++)
        if (is_chosen(argv[1], steps[i].name))
            time_step(steps[i]);
    if (is_chosen(argv[1], "stream"))
        time_once("stream", stream_s);
    if (is_chosen(argv[1], "fetch"))
        time_once("fetch", fetch_s);
    return MPI_Finalize();
}
