/*
 * The nine collectives on Fortran's integers, as the_nine() of collectives.F90 makes them. Define
 * LARGE_COUNT to call the `_c` forms.
 */
#pragma once

#include "tests/mpi/harness.h"

#ifdef LARGE_COUNT
#define FORM(name) name##_c
typedef MPI_Count count_type;
typedef MPI_Aint offset_type;
#else
#define FORM(name) name
typedef int count_type, offset_type;
#endif

enum { LENGTH = 1000, MOST_RANKS = 16 };

#define SUCCEEDS(call) REQUIRE_EQUAL(call, MPI_SUCCESS)

/* `got` must hold `first`, then `first + 1` and so on, each times `factor`. */
static inline void require_multiples(const int *got, int count, int first, int factor)
{
    for (int i = 0; i < count; i++)
        REQUIRE_EQUAL(got[i], (first + i) * factor);
}

static inline void the_nine(MPI_Comm comm)
{
    int rank = rank_in(comm), ranks = size_of(comm), total = ranks * (ranks + 1) / 2;
    int a[LENGTH], b[LENGTH];
    count_type counts[MOST_RANKS];
    offset_type offsets[MOST_RANKS];

    REQUIRE(ranks >= 2 && ranks <= MOST_RANKS);
    for (int i = 0; i < LENGTH; i++)
        a[i] = (i + 1) * (rank + 1);
    for (int r = 0; r < ranks; r++) {
        counts[r] = r + 1;
        offsets[r] = r * (r + 1) / 2;
    }

    SUCCEEDS(FORM(MPI_Allreduce)(a, b, LENGTH, MPI_INTEGER, MPI_SUM, comm));
    require_multiples(b, LENGTH, 1, total);
    memcpy(b, a, sizeof a);
    SUCCEEDS(FORM(MPI_Bcast)(b, LENGTH, MPI_INTEGER, ranks - 1, comm));
    require_multiples(b, LENGTH, 1, ranks);
    SUCCEEDS(MPI_Barrier(comm));
    memset(b, 0, sizeof b);
    SUCCEEDS(FORM(MPI_Reduce)(a, b, LENGTH, MPI_INTEGER, MPI_MAX, 1, comm));
    require_multiples(b, LENGTH, 1, rank == 1 ? ranks : 0);
    SUCCEEDS(FORM(MPI_Reduce_scatter_block)(a, b, 2, MPI_INTEGER, MPI_SUM, comm));
    require_multiples(b, 2, 2 * rank + 1, total);
    SUCCEEDS(FORM(MPI_Reduce_scatter)(a, b, counts, MPI_INTEGER, MPI_SUM, comm));
    require_multiples(b, rank + 1, (int)offsets[rank] + 1, total);
    SUCCEEDS(FORM(MPI_Allgather)(a, 2, MPI_INTEGER, b, 2, MPI_INTEGER, comm));
    for (int r = 0; r < ranks; r++)
        require_multiples(b + 2 * r, 2, 1, r + 1);
    SUCCEEDS(FORM(MPI_Allgatherv)(a, rank + 1, MPI_INTEGER, b, counts, offsets, MPI_INTEGER, comm));
    for (int r = 0; r < ranks; r++)
        require_multiples(b + offsets[r], r + 1, 1, r + 1);
    for (int r = 0; r < ranks; r++)
        a[r] = 100 * rank + r;
    SUCCEEDS(FORM(MPI_Alltoall)(a, 1, MPI_INTEGER, b, 1, MPI_INTEGER, comm));
    for (int r = 0; r < ranks; r++)
        REQUIRE_EQUAL(b[r], 100 * r + rank);
}
