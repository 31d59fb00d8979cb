/* Every reduction must give the bits of a sum in rank order, on inputs where the order shows. */
#include "tests/mpi/harness.h"

#include <math.h>

enum shape { ALLREDUCE, REDUCE, SCAN, EXSCAN, EVEN_BLOCKS, UNEVEN_BLOCKS, SHAPES };

static double input(int rank, int index)
{
    uint64_t noise = mix((uint64_t)rank, (uint64_t)index);

    return ldexp((double)(int64_t)noise, (int)(noise % 40) - 80);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_doubles(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i];
}

static MPI_Op op;

static void reduce(enum shape shape, const void *send, double *recv, const int *counts, int total)
{
    if (shape == ALLREDUCE)
        MPI_Allreduce(send, recv, total, MPI_DOUBLE, op, MPI_COMM_WORLD);
    else if (shape == REDUCE)
        MPI_Reduce(send, recv, total, MPI_DOUBLE, op, 1, MPI_COMM_WORLD);
    else if (shape == SCAN || shape == EXSCAN)
        (shape == SCAN ? MPI_Scan : MPI_Exscan)(send, recv, total, MPI_DOUBLE, op, MPI_COMM_WORLD);
    else if (shape == EVEN_BLOCKS)
        MPI_Reduce_scatter_block(send, recv, counts[0], MPI_DOUBLE, op, MPI_COMM_WORLD);
    else
        MPI_Reduce_scatter(send, recv, counts, MPI_DOUBLE, op, MPI_COMM_WORLD);
}

static void check(enum shape shape, int count, bool in_place)
{
    int *counts = allocate((size_t)world_size * sizeof *counts), total = 0, first = 0;
    bool scatters = shape >= EVEN_BLOCKS, receives = shape != REDUCE || world_rank == 1;
    int operands = shape == SCAN || shape == EXSCAN ? world_rank + (shape == SCAN) : world_size;

    DOING("shape %d, count %d, in place %d", shape, count, in_place);
    for (int rank = 0; rank < (scatters ? world_size : 1); rank++) {
        counts[rank] = shape == UNEVEN_BLOCKS ? count * (rank % 3) : count;
        first += scatters && rank < world_rank ? counts[rank] : 0;
        total += counts[rank];
    }
    double *send = allocate((size_t)total * sizeof *send);
    double *recv = allocate((size_t)total * sizeof *recv);

    in_place &= receives;
    for (int i = 0; i < total; i++)
        (in_place ? recv : send)[i] = input(world_rank, i);
    reduce(shape, in_place ? MPI_IN_PLACE : send, recv, counts, total);
    for (int i = 0; receives && operands > 0 && i < counts[scatters ? world_rank : 0]; i++) {
        double sum = input(0, first + i);

        for (int rank = 1; rank < operands; rank++)
            sum += input(rank, first + i);
        REQUIRE_THAT(recv[i] == sum, "element %d is %a, not %a", i, recv[i], sum);
    }
    free(recv);
    free(send);
    free(counts);
}

int main(void)
{
    static const int counts[] = {1, 7, 300, 1001, 70001};
    MPI_Op ops[2] = {MPI_SUM};

    start_mpi(MPI_THREAD_SINGLE);
    MPI_Op_create(add_doubles, 1, &ops[1]);
    for (size_t i = 0; i < 2 * CORE_LENGTH(counts); i++) {
        op = ops[i % 2];
        for (enum shape shape = 0; shape < SHAPES; shape++)
            for (int in_place = 0; in_place < 2; in_place++)
                check(shape, counts[i / 2], in_place);
    }
    return MPI_Finalize();
}
