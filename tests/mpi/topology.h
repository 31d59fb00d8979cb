/* Random topologies, with edges from a rank to itself, several between two ranks, and ranks with
 * none. Every rank of the world gives the same seed. */
#pragma once

#include "tests/mpi/plan.h"

static inline MPI_Comm random_grid(uint64_t seed)
{
    int dimensions = 1 + draw(&seed, 3), sizes[3] = {0}, periods[3];
    MPI_Comm comm;

    MPI_Dims_create(world_size, dimensions, sizes);
    for (int i = 0; i < dimensions; i++)
        periods[i] = one_in(&seed, 2);
    MPI_Cart_create(MPI_COMM_WORLD, dimensions, sizes, periods, 0, &comm);
    return comm;
}

/* Of those that go from one rank to another. */
static inline int multiplicity(uint64_t seed, int from, int to)
{
    uint64_t random = mix(seed, (uint64_t)from * MAX_RANKS + (uint64_t)to);

    return draw(&random, (size_t)world_size) > 2 ? 0 : draw(&random, 3);
}

static inline MPI_Comm random_graph(uint64_t seed)
{
    int ends[MAX_RANKS], *edges = allocate(2 * sizeof(int) * MAX_RANKS * MAX_RANKS), count = 0;
    MPI_Comm comm;

    for (int from = 0; from < world_size; ends[from++] = count)
        for (int to = world_size - 1; to >= 0; to--)
            for (int left = multiplicity(seed, from < to ? from : to, from < to ? to : from);
                 left > 0; left--)
                edges[count++] = to;
    MPI_Graph_create(MPI_COMM_WORLD, world_size, ends, edges, 0, &comm);
    free(edges);
    return comm;
}

static inline MPI_Comm random_directed_graph(uint64_t seed)
{
    int sources[MAX_RANKS] = {0}, targets[MAX_RANKS] = {0}, weights[MAX_RANKS] = {0},
        source_count = 0, target_count = 0;
    MPI_Comm comm;

    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; i < world_size; i++) {
            int peer = (i + world_rank) % world_size;

            if (multiplicity(seed, peer, world_rank) > turn)
                sources[source_count++] = peer;
            if (multiplicity(seed, world_rank, peer) > turn)
                targets[target_count++] = peer;
        }
    }
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, source_count, sources, weights, target_count,
                                   targets, weights, MPI_INFO_NULL, 0, &comm);
    return comm;
}
