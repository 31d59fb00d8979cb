/*
 * Counts the engine of each collective without the report, which users have off. After each call
 * the program asks pgshim, and at its exit it adds the counts to ./tally for tests/lib.sh. Without
 * that file it asks nothing.
 *
 * The answer is about the last call that reached pgshim. Only the report shows that a call did.
 */
#pragma once

#include "core/pcontrol.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TALLY_MAX_NAMES = 72 };

/* All accesses are relaxed, so that counting hides no race between the program's threads. */
static const char *_Atomic tally_collectives[TALLY_MAX_NAMES];
static const char *_Atomic tally_engines[TALLY_MAX_NAMES];
static atomic_long tally_calls[TALLY_MAX_NAMES][TALLY_MAX_NAMES];
static pid_t tally_owner; /* 0 if nothing is counted */

static inline int tally_index(const char *_Atomic *names, const char *name)
{
    for (int i = 0; i < TALLY_MAX_NAMES; i++) {
        const char *held = atomic_load_explicit(&names[i], memory_order_relaxed);

        if (!held)
            atomic_compare_exchange_strong_explicit(&names[i], &held, name, memory_order_relaxed,
                                                    memory_order_relaxed);
        if (!held || held == name)
            return i;
    }
    abort();
}

/* Counts a call that has returned `code`, and returns that. */
static inline int tally(const char *collective, MPI_Comm comm, int code)
{
    const char *engine = "unserved";

    if (tally_owner) {
        MPI_Pcontrol(CORE_PCONTROL_ROUTE, &comm, &engine);

        atomic_long *row = tally_calls[tally_index(tally_collectives, collective)];
        atomic_fetch_add_explicit(&row[tally_index(tally_engines, engine)], 1,
                                  memory_order_relaxed);
    }
    return code;
}

static __attribute__((constructor)) void tally_start(void)
{
    tally_owner = access("tally", W_OK) == 0 ? getpid() : 0;
}

/* The buffer holds all rows, so that one write appends them. */
static __attribute__((destructor)) void tally_finish(void)
{
    static char buffer[1 << 16];
    FILE *file = tally_owner == getpid() ? fopen("tally", "a") : NULL;

    if (!file)
        return;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    for (int i = 0; i < TALLY_MAX_NAMES; i++)
        for (int j = 0; j < TALLY_MAX_NAMES; j++)
            if (tally_calls[i][j])
                fprintf(file, "%s\t%s\t%ld\n", tally_collectives[i], tally_engines[j],
                        (long)tally_calls[i][j]);
    fclose(file);
}

static inline int tally_allreduce(const void *send, void *recv, int count, MPI_Datatype type,
                                  MPI_Op op, MPI_Comm comm)
{
    return tally("allreduce", comm, MPI_Allreduce(send, recv, count, type, op, comm));
}

static inline int tally_reduce(const void *send, void *recv, int count, MPI_Datatype type,
                               MPI_Op op, int root, MPI_Comm comm)
{
    return tally("reduce", comm, MPI_Reduce(send, recv, count, type, op, root, comm));
}

static inline int tally_reduce_scatter(const void *send, void *recv, const int *counts,
                                       MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return tally("reduce_scatter", comm, MPI_Reduce_scatter(send, recv, counts, type, op, comm));
}

static inline int tally_reduce_scatter_block(const void *send, void *recv, int count,
                                             MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return tally("reduce_scatter_block", comm,
                 MPI_Reduce_scatter_block(send, recv, count, type, op, comm));
}

static inline int tally_bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return tally("bcast", comm, MPI_Bcast(buffer, count, type, root, comm));
}

static inline int tally_barrier(MPI_Comm comm)
{
    return tally("barrier", comm, MPI_Barrier(comm));
}

static inline int tally_allgather(const void *send, int send_count, MPI_Datatype send_type,
                                  void *recv, int count, MPI_Datatype type, MPI_Comm comm)
{
    return tally("allgather", comm,
                 MPI_Allgather(send, send_count, send_type, recv, count, type, comm));
}

static inline int tally_allgatherv(const void *send, int send_count, MPI_Datatype send_type,
                                   void *recv, const int *counts, const int *displacements,
                                   MPI_Datatype type, MPI_Comm comm)
{
    return tally(
        "allgatherv", comm,
        MPI_Allgatherv(send, send_count, send_type, recv, counts, displacements, type, comm));
}

static inline int tally_alltoall(const void *send, int send_count, MPI_Datatype send_type,
                                 void *recv, int count, MPI_Datatype type, MPI_Comm comm)
{
    return tally("alltoall", comm,
                 MPI_Alltoall(send, send_count, send_type, recv, count, type, comm));
}

static inline int tally_alltoallv(const void *send, const int *send_counts, const int *send_places,
                                  MPI_Datatype send_type, void *recv, const int *counts,
                                  const int *places, MPI_Datatype type, MPI_Comm comm)
{
    return tally(
        "alltoallv", comm,
        MPI_Alltoallv(send, send_counts, send_places, send_type, recv, counts, places, type, comm));
}

static inline int tally_alltoallw(const void *send, const int *send_counts, const int *send_places,
                                  const MPI_Datatype *send_types, void *recv, const int *counts,
                                  const int *places, const MPI_Datatype *types, MPI_Comm comm)
{
    return tally("alltoallw", comm,
                 MPI_Alltoallw(send, send_counts, send_places, send_types, recv, counts, places,
                               types, comm));
}

static inline int tally_gather(const void *send, int send_count, MPI_Datatype send_type, void *recv,
                               int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return tally("gather", comm,
                 MPI_Gather(send, send_count, send_type, recv, count, type, root, comm));
}

static inline int tally_gatherv(const void *send, int send_count, MPI_Datatype send_type,
                                void *recv, const int *counts, const int *places, MPI_Datatype type,
                                int root, MPI_Comm comm)
{
    return tally("gatherv", comm,
                 MPI_Gatherv(send, send_count, send_type, recv, counts, places, type, root, comm));
}

static inline int tally_scatter(const void *send, int send_count, MPI_Datatype send_type,
                                void *recv, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return tally("scatter", comm,
                 MPI_Scatter(send, send_count, send_type, recv, count, type, root, comm));
}

static inline int tally_scatterv(const void *send, const int *send_counts, const int *send_places,
                                 MPI_Datatype send_type, void *recv, int count, MPI_Datatype type,
                                 int root, MPI_Comm comm)
{
    return tally(
        "scatterv", comm,
        MPI_Scatterv(send, send_counts, send_places, send_type, recv, count, type, root, comm));
}

static inline int tally_scan(const void *send, void *recv, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm)
{
    return tally("scan", comm, MPI_Scan(send, recv, count, type, op, comm));
}

static inline int tally_exscan(const void *send, void *recv, int count, MPI_Datatype type,
                               MPI_Op op, MPI_Comm comm)
{
    return tally("exscan", comm, MPI_Exscan(send, recv, count, type, op, comm));
}

static inline int tally_neighbor_allgather(const void *send, int send_count, MPI_Datatype send_type,
                                           void *recv, int count, MPI_Datatype type, MPI_Comm comm)
{
    return tally("neighbor_allgather", comm,
                 MPI_Neighbor_allgather(send, send_count, send_type, recv, count, type, comm));
}

static inline int tally_neighbor_allgatherv(const void *send, int send_count,
                                            MPI_Datatype send_type, void *recv, const int *counts,
                                            const int *places, MPI_Datatype type, MPI_Comm comm)
{
    return tally(
        "neighbor_allgatherv", comm,
        MPI_Neighbor_allgatherv(send, send_count, send_type, recv, counts, places, type, comm));
}

static inline int tally_neighbor_alltoall(const void *send, int send_count, MPI_Datatype send_type,
                                          void *recv, int count, MPI_Datatype type, MPI_Comm comm)
{
    return tally("neighbor_alltoall", comm,
                 MPI_Neighbor_alltoall(send, send_count, send_type, recv, count, type, comm));
}

static inline int tally_neighbor_alltoallv(const void *send, const int *send_counts,
                                           const int *send_places, MPI_Datatype send_type,
                                           void *recv, const int *counts, const int *places,
                                           MPI_Datatype type, MPI_Comm comm)
{
    return tally("neighbor_alltoallv", comm,
                 MPI_Neighbor_alltoallv(send, send_counts, send_places, send_type, recv, counts,
                                        places, type, comm));
}

static inline int tally_neighbor_alltoallw(const void *send, const int *send_counts,
                                           const MPI_Aint *send_places,
                                           const MPI_Datatype *send_types, void *recv,
                                           const int *counts, const MPI_Aint *places,
                                           const MPI_Datatype *types, MPI_Comm comm)
{
    return tally("neighbor_alltoallw", comm,
                 MPI_Neighbor_alltoallw(send, send_counts, send_places, send_types, recv, counts,
                                        places, types, comm));
}

#define MPI_Allreduce tally_allreduce
#define MPI_Reduce tally_reduce
#define MPI_Reduce_scatter tally_reduce_scatter
#define MPI_Reduce_scatter_block tally_reduce_scatter_block
#define MPI_Bcast tally_bcast
#define MPI_Barrier tally_barrier
#define MPI_Allgather tally_allgather
#define MPI_Allgatherv tally_allgatherv
#define MPI_Alltoall tally_alltoall
#define MPI_Alltoallv tally_alltoallv
#define MPI_Alltoallw tally_alltoallw
#define MPI_Gather tally_gather
#define MPI_Gatherv tally_gatherv
#define MPI_Scatter tally_scatter
#define MPI_Scatterv tally_scatterv
#define MPI_Scan tally_scan
#define MPI_Exscan tally_exscan
#define MPI_Neighbor_allgather tally_neighbor_allgather
#define MPI_Neighbor_allgatherv tally_neighbor_allgatherv
#define MPI_Neighbor_alltoall tally_neighbor_alltoall
#define MPI_Neighbor_alltoallv tally_neighbor_alltoallv
#define MPI_Neighbor_alltoallw tally_neighbor_alltoallw
