/*
 * Times collectives on derived datatypes through the shim and through PMPI:
 *
 *     make pgshim-derived.mpich
 *     ./pgshim run -- mpirun.mpich -n 2 ./pgshim-derived.mpich [--one-off] [SHAPE]
 *
 * A size is that of one block. Each call's input is rewritten, and its output read and checked.
 * With --one-off, the type is made and freed for each call.
 */
#include "bench/timing.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIDE(stock, name) ((stock) ? PMPI_##name : MPI_##name)

enum shape { RUN, COLUMN, ROWS, FACE, SLAB, FIELDS, PICKED, RAGGED, SHAPE_COUNT };
enum coll { BCAST, GATHER, ALLGATHER, ALLTOALL, ALLTOALLW, COLL_COUNT };
enum { SIZE_COUNT = 4 };

static const char *const shape_names[] = {"run",  "column", "rows",   "face",
                                          "slab", "fields", "picked", "ragged"};
static const char *const coll_names[] = {"bcast", "gather", "allgather", "alltoall", "alltoallw"};
static const int kept_sizes[SIZE_COUNT] = {64, 4 << 10, 256 << 10, 8 << 20},
                 one_off_sizes[SIZE_COUNT] = {64, 1 << 10, 4 << 10, 256 << 10};
static const int *sizes = kept_sizes;
static int rank, size;
static bool is_one_off;

struct point {
    enum shape shape;
    enum coll coll;
    int doubles;       /* in a block */
    size_t span;       /* from one block to the next, in doubles */
    int *places;       /* of each of those */
    MPI_Datatype type; /* of a block */
    double *send, *recv, stamp;
    int *ones, *starts; /* these three are Alltoallw's lists */
    MPI_Datatype *types;
};

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);

    if (!memory) {
        perror("pgshim-derived");
        exit(EXIT_FAILURE);
    }
    return memory;
}

/* Runs of one double, or of one to three, at uneven distances. */
static MPI_Datatype irregular_type(int doubles, bool is_ragged)
{
    int *lengths = allocate(2 * (size_t)doubles, sizeof *lengths), *starts = lengths + doubles;
    unsigned random = 1;
    int runs = 0;
    MPI_Datatype type;

    for (int done = 0; done < doubles; done += lengths[runs++]) {
        random = random * 1664525 + 1013904223;
        lengths[runs] = is_ragged && done + 3 < doubles ? 1 + (int)(random >> 16) % 3 : 1;
        starts[runs] = 2 * done + (int)(random >> 31);
    }
    if (is_ragged)
        MPI_Type_indexed(runs, lengths, starts, MPI_DOUBLE, &type);
    else
        MPI_Type_create_indexed_block(runs, 1, starts, MPI_DOUBLE, &type);
    free(lengths);
    return type;
}

static MPI_Datatype block_type(enum shape shape, int doubles)
{
    int row = doubles < 512 ? 2 : 64;
    MPI_Datatype type, fields, record;

    if (shape == RUN) {
        MPI_Type_contiguous(doubles, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        return type;
    }
    if (shape == COLUMN) {
        MPI_Type_vector(doubles, 1, 2, MPI_DOUBLE, &type);
    } else if (shape == ROWS) {
        MPI_Type_vector(doubles / row, row, 2 * row, MPI_DOUBLE, &type);
    } else if (shape == FACE) {
        MPI_Type_create_subarray(3, (int[]){doubles / row / 2, 3, row + row / 4},
                                 (int[]){doubles / row / 2, 2, row}, (int[]){0, 1, row / 4},
                                 MPI_ORDER_C, MPI_DOUBLE, &type);
    } else if (shape == SLAB) {
        MPI_Type_create_subarray(2, (int[]){2, doubles}, (int[]){1, doubles}, (int[]){1, 0},
                                 MPI_ORDER_C, MPI_DOUBLE, &type);
    } else if (shape == FIELDS) {
        MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 5 * sizeof(double)},
                               (MPI_Datatype[]){MPI_DOUBLE, MPI_DOUBLE}, &fields);
        MPI_Type_create_resized(fields, 0, 8 * sizeof(double), &record);
        MPI_Type_contiguous(doubles / 4, record, &type);
        MPI_Type_free(&fields);
        MPI_Type_free(&record);
    } else {
        type = irregular_type(doubles, shape == RAGGED);
    }
    MPI_Type_create_resized(type, 0, 2 * doubles * (MPI_Aint)sizeof(double), &record);
    MPI_Type_free(&type);
    MPI_Type_commit(&record);
    return record;
}

static void open_point(struct point *point)
{
    size_t doubles = (size_t)point->doubles;
    int position = 0;

    point->span = point->shape == RUN ? doubles : 2 * doubles;
    point->type = block_type(point->shape, point->doubles);
    point->send = allocate(2 * doubles * (size_t)size, sizeof(double));
    point->recv = allocate(2 * doubles * (size_t)size, sizeof(double));
    point->places = allocate(doubles, sizeof(int));
    point->ones = allocate((size_t)size, sizeof(int));
    point->starts = allocate((size_t)size, sizeof(int));
    point->types = allocate((size_t)size, sizeof(MPI_Datatype));
    for (int peer = 0; peer < size; peer++) {
        point->ones[peer] = 1;
        point->starts[peer] = peer * (int)(point->span * sizeof(double));
    }
    for (size_t i = 0; i < 2 * doubles; i++)
        point->send[i] = (double)i;
    MPI_Pack(point->send, 1, point->type, point->recv, (int)(doubles * sizeof(double)), &position,
             MPI_COMM_WORLD);
    for (size_t i = 0; i < doubles; i++)
        point->places[i] = (int)point->recv[i];
}

static void close_point(struct point *point)
{
    MPI_Type_free(&point->type);
    free(point->send);
    free(point->recv);
    free(point->places);
    free(point->ones);
    free(point->starts);
    free(point->types);
}

static void move(const struct point *point, bool stock, double *input, MPI_Datatype type)
{
    switch (point->coll) {
    case BCAST:
        SIDE(stock, Bcast)(input, 1, type, 0, MPI_COMM_WORLD);
        break;
    case GATHER:
        SIDE(stock, Gather)(input, 1, type, point->recv, 1, type, 0, MPI_COMM_WORLD);
        break;
    case ALLGATHER:
        SIDE(stock, Allgather)(input, 1, type, point->recv, 1, type, MPI_COMM_WORLD);
        break;
    case ALLTOALL:
        SIDE(stock, Alltoall)(input, 1, type, point->recv, 1, type, MPI_COMM_WORLD);
        break;
    default:
        for (int peer = 0; peer < size; peer++)
            point->types[peer] = type;
        SIDE(stock, Alltoallw)
        (input, point->ones, point->starts, point->types, point->recv, point->ones, point->starts,
         point->types, MPI_COMM_WORLD);
    }
}

/* Touches one double in eight, which is about one in each cache line. */
static void call_once(struct point *point, bool stock)
{
    bool is_bcast = point->coll == BCAST;
    size_t doubles = (size_t)point->doubles, blocks = (size_t)size;
    double *input = is_bcast ? point->recv : point->send, stamp = ++point->stamp;
    size_t inputs = is_bcast ? rank == 0 : point->coll >= ALLTOALL ? blocks : 1;
    size_t outputs = is_bcast ? 1 : point->coll == GATHER && rank != 0 ? 0 : blocks;
    MPI_Datatype type = is_one_off ? block_type(point->shape, point->doubles) : point->type;

    for (size_t block = 0; block < inputs; block++)
        for (size_t i = 0; i < doubles; i += 8)
            input[point->span * block + (size_t)point->places[i]] = stamp;
    move(point, stock, input, type);
    for (size_t block = 0; block < outputs; block++) {
        for (size_t i = 0; i < doubles; i += 8) {
            if (point->recv[point->span * block + (size_t)point->places[i]] != stamp) {
                fprintf(stderr, "pgshim-derived[%d]: wrong result\n", rank);
                exit(EXIT_FAILURE);
            }
        }
    }
    if (is_one_off)
        MPI_Type_free(&type);
}

static void run(void *context, bool stock, size_t calls)
{
    while (calls-- > 0)
        call_once(context, stock);
}

static double largest(void *context, double value)
{
    (void)context;
    PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static void time_row(enum shape shape, enum coll coll)
{
    struct bench_times times[SIZE_COUNT];

    for (size_t i = 0; i < SIZE_COUNT; i++) {
        struct point point = {.shape = shape, .coll = coll, .doubles = sizes[i] / 8};

        open_point(&point);
        times[i] = bench_time(&(struct bench_timer){run, largest, &point, true, 5, 0.002});
        close_point(&point);
    }
    if (rank != 0)
        return;
    printf("%-8s %-10s", shape_names[shape], coll_names[coll]);
    for (size_t i = 0; i < SIZE_COUNT; i++)
        printf(" %9.2f %6.2fx", times[i].ours_s * 1e6, times[i].stock_s / times[i].ours_s);
    putchar('\n');
    fflush(stdout);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* More than the shim leaves to stock MPI before it sets a communicator up. */
    for (int i = 0; i < 160; i++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1 && strcmp(argv[1], "--one-off") == 0) {
        is_one_off = true;
        sizes = one_off_sizes;
        argc--, argv++;
    }
    if (rank == 0)
        printf("%-19s %15d B %15d B %15d B %15d B\n", "us, and speed-up", sizes[0], sizes[1],
               sizes[2], sizes[3]);
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++)
        for (enum coll coll = 0; coll < COLL_COUNT; coll++)
            if (argc < 2 || strcmp(argv[1], shape_names[shape]) == 0)
                time_row(shape, coll);
    return MPI_Finalize();
}
