/* A case as an MPI call, made through the shim or through stock MPI. Any failure ends the job. */
#pragma once

#include "bench/case.h"
#include "bench/device.h"
#include "bench/mpi_call.h"

/* Enough for the first page faults, and for the votes on a buffer's kind to settle. */
enum { BENCH_WARM_UP_CALLS = 160 };

struct bench_mpi_case {
    struct bench_case data;
    struct bench_device device;
    bool on_gpu;
    bool stock_takes_gpu; /* otherwise its side copies by hand */
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op op;
    /* Of each rank or neighbour. Both buffers have the same layout. */
    int *counts, *offsets;
    MPI_Datatype *types;
    MPI_Aint addresses[2];
    struct bench_side sides[2]; /* pgshim's, and stock's */
};

_Noreturn void bench_mpi_stop(const char *cause, const char *name, size_t bytes);
_Noreturn void bench_mpi_stop_on_wrong_result(bool stock, const char *name, size_t bytes);

/* A bench_timer's `largest`, over the world. */
double bench_mpi_largest(void *context, double value);

/* What served the last call on `comm`: "stock" if the shim is not loaded. */
const char *bench_mpi_last_engine(MPI_Comm comm);

/* The communicator of the neighbourhood collectives. Collective; the caller frees it. */
MPI_Comm bench_mpi_new_grid(void);

/* A user's function runs on the CPU, so no MPI can be handed GPU memory with one. Open MPI's
 * non-blocking and persistent reductions run there too. */
bool bench_mpi_stock_takes_gpu(const struct bench_point *point);

void bench_mpi_case_open(struct bench_mpi_case *test, const struct bench_point *point,
                         MPI_Comm comm, bool on_gpu);
void bench_mpi_case_close(struct bench_mpi_case *test);

/* Ends the job unless the output is right. */
void bench_mpi_case_check(const struct bench_mpi_case *test, bool stock);

/* A bench_timer's `run`, with the case as context. Each call has new input, and is checked. */
void bench_mpi_case_run(void *context, bool stock, size_t calls);

/* The same with the calls alone: a copy to or from the GPU would take longer than most. */
void bench_mpi_case_run_on_gpu(void *context, bool stock, size_t calls);
void bench_mpi_case_check_on_gpu(struct bench_mpi_case *test, bool stock);
