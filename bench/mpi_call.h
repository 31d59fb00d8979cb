/* The MPI call of a case, in each of its three forms. */
#pragma once

#include <mpi.h>
#include <stdbool.h>

#define BENCH_SIDE(stock, name) ((stock) ? PMPI_##name : MPI_##name)

struct bench_mpi_case;

struct bench_request_calls {
    __typeof__(MPI_Start) *start;
    __typeof__(MPI_Wait) *wait;
    __typeof__(MPI_Test) *test;
    __typeof__(MPI_Request_free) *free;
};

/* What pgshim's calls of a case, or stock's, have to themselves. */
struct bench_side {
    const void *send; /* NULL where the call is in place */
    void *recv;
    MPI_Request request;
    struct bench_request_calls calls;
};

extern const bool bench_mpi_has_persistent;

struct bench_request_calls bench_mpi_request_calls(bool stock);

/* Collective, as they make and free a persistent form's request. */
void bench_mpi_call_open(struct bench_mpi_case *test, bool stock, const void *send, void *recv);
void bench_mpi_call_close(struct bench_mpi_case *test, bool stock);

void bench_mpi_call_blocking(struct bench_mpi_case *test, bool stock);

/* For the other two forms. */
void bench_mpi_call_start(struct bench_mpi_case *test, bool stock);
void bench_mpi_call_wait(struct bench_mpi_case *test, bool stock);
