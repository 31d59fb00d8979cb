/*
 * Calls in which ranks see different sizes, for the route table. Every result is checked.
 * usage: uneven alltoallv | uneven gather|scatter SENT ROOM, both in ints for each rank
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_RANKS = 8, MAX_COUNT = 1024, CALLS = 5 };

static int rank, size;
static int input[MAX_RANKS * MAX_COUNT], output[MAX_RANKS * MAX_COUNT];

static int value(int call, int from, int to, int index)
{
    return ((call * MAX_RANKS + from) * MAX_RANKS + to) * MAX_COUNT + index;
}

static void fill(int offset, int count, int call, int to)
{
    for (int i = 0; i < count; i++)
        input[offset + i] = value(call, rank, to, i);
}

static void check(int offset, int count, int call, int from)
{
    for (int i = 0; i < count; i++) {
        if (output[offset + i] != value(call, from, rank, i)) {
            fprintf(stderr, "rank %d: call %d: int %d from %d is wrong\n", rank, call, i, from);
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        }
    }
}

/* Ranks 0 and 1 swap 4 KiB, rank 2 swaps one int with rank 0, and the rest have nothing. */
static void alltoallv(int call)
{
    static const int counts[MAX_RANKS][MAX_RANKS] = {{0, MAX_COUNT, 1}, {MAX_COUNT}, {1}};
    int offsets[MAX_RANKS];

    for (int peer = 0; peer < size; peer++) {
        offsets[peer] = peer * MAX_COUNT;
        fill(offsets[peer], counts[rank][peer], call, peer);
    }
    MPI_Alltoallv(input, counts[rank], offsets, MPI_INT, output, counts[rank], offsets, MPI_INT,
                  MPI_COMM_WORLD);
    for (int peer = 0; peer < size; peer++)
        check(offsets[peer], counts[rank][peer], call, peer);
}

static void gather(int call, int sent, int room)
{
    fill(0, sent, call, 0);
    MPI_Gather(input, sent, MPI_INT, output, room, MPI_INT, 0, MPI_COMM_WORLD);
    for (int peer = 0; rank == 0 && peer < size; peer++)
        check(peer * room, sent, call, peer);
}

/* The root and the last rank leave `room`. */
static void scatter(int call, int sent, int room)
{
    for (int peer = 0; peer < size; peer++)
        fill(peer * sent, sent, call, peer);
    MPI_Scatter(input, sent, MPI_INT, output, rank == 0 || rank == size - 1 ? room : sent, MPI_INT,
                0, MPI_COMM_WORLD);
    check(0, sent, call, 0);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int call = 0; call < CALLS; call++) {
        if (argc < 4)
            alltoallv(call);
        else
            (strcmp(argv[1], "gather") == 0 ? gather : scatter)(
                call, (int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    }
    return MPI_Finalize();
}
