#include "bench/pair.h"

#include "bench/timing.h"
#include "core/clock.h"

#include <sched.h>

enum { SPINS = 20000, BATCHES = 5, MEETINGS = 64 };

void bench_pair_open(struct bench_pair *pair)
{
    int rank, size, unit;
    MPI_Aint bytes;

    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &pair->host);
    MPI_Comm_rank(pair->host, &rank);
    MPI_Comm_size(pair->host, &size);
    MPI_Win_allocate_shared(4 * CORE_LINE_BYTES, 1, MPI_INFO_NULL, pair->host, &pair->own_step,
                            &pair->window);
    *pair->own_step = 0;
    pair->peer = (rank ^ 1) < size ? rank ^ 1 : MPI_PROC_NULL;
    pair->leads = rank % 2 == 0;
    if (pair->peer != MPI_PROC_NULL)
        MPI_Win_shared_query(pair->window, pair->peer, &bytes, &unit, &pair->peer_step);
    MPI_Barrier(pair->host);
}

void bench_pair_close(struct bench_pair *pair)
{
    MPI_Win_free(&pair->window);
    MPI_Comm_free(&pair->host);
}

void bench_pair_meet(const struct bench_pair *pair)
{
    int step = ++*pair->own_step;

    for (size_t spins = 0; *pair->peer_step < step; spins++)
        if (spins > SPINS)
            sched_yield();
}

double bench_pair_distance_ns(const struct bench_pair *pair)
{
    double times_ns[BATCHES] = {0};

    for (int batch = 0; batch < BATCHES && pair->peer != MPI_PROC_NULL; batch++) {
        uint64_t start_ns = core_clock_ns();

        for (int i = 0; i < MEETINGS; i++)
            bench_pair_meet(pair);
        times_ns[batch] = (double)(core_clock_ns() - start_ns) / MEETINGS;
    }
    return bench_median(times_ns, BATCHES);
}
