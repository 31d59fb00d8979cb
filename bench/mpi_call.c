#include "bench/mpi_call.h"

#include "bench/mpi_case.h"

#include <dlfcn.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* Open MPI 5 has MPI 4's persistent collectives, but calls itself MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OPEN_MPI) && OMPI_MAJOR_VERSION >= 5)
#define INIT(name, ...) BENCH_SIDE(stock, name##_init)(__VA_ARGS__)
const bool bench_mpi_has_persistent = true;
#elif defined(OMPI_HAVE_MPI_EXT_PCOLLREQ)
#define INIT(name, ...) (stock ? PMPIX_##name##_init : MPIX_##name##_init)(__VA_ARGS__)
const bool bench_mpi_has_persistent = true;
#else
#define INIT(name, ...) MPI_ERR_UNSUPPORTED_OPERATION
const bool bench_mpi_has_persistent = false;
#endif

#define CALL(name, nonblocking_name, ...)                                   \
    (form == BENCH_BLOCKING ? BENCH_SIDE(stock, name)(__VA_ARGS__)          \
     : form == BENCH_NONBLOCKING                                            \
         ? BENCH_SIDE(stock, nonblocking_name)(__VA_ARGS__, &side->request) \
         : INIT(name, __VA_ARGS__, MPI_INFO_NULL, &side->request))

/* Each caller passes a constant form, and so gets a switch with only that form's calls. */
CORE_INLINE int call(struct bench_mpi_case *test, bool stock, enum bench_form form)
{
    struct bench_side *side = &test->sides[stock];
    const void *input = side->send, *send = input ? input : MPI_IN_PLACE;
    void *recv = side->recv;
    const int count = (int)test->data.count, *counts = test->counts, *offsets = test->offsets;
    const MPI_Datatype *types = test->types;
    MPI_Datatype type = test->type;
    MPI_Comm comm = test->comm;

    switch (test->data.point.coll) {
    case CORE_ALLREDUCE:
        return CALL(Allreduce, Iallreduce, send, recv, count, type, test->op, comm);
    case CORE_BCAST:
        return CALL(Bcast, Ibcast, recv, count, type, BENCH_ROOT, comm);
    case CORE_REDUCE_SCATTER:
        return CALL(Reduce_scatter, Ireduce_scatter, send, recv, counts, type, test->op, comm);
    case CORE_REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, Ireduce_scatter_block, send, recv, count, type, test->op,
                    comm);
    case CORE_ALLGATHER:
        return CALL(Allgather, Iallgather, send, count, type, recv, count, type, comm);
    case CORE_REDUCE:
        return CALL(Reduce, Ireduce, send, recv, count, type, test->op, BENCH_ROOT, comm);
    case CORE_ALLGATHERV:
        return CALL(Allgatherv, Iallgatherv, send, count, type, recv, counts, offsets, type, comm);
    case CORE_ALLTOALL:
        return CALL(Alltoall, Ialltoall, send, count, type, recv, count, type, comm);
    case CORE_ALLTOALLV:
        return CALL(Alltoallv, Ialltoallv, send, counts, offsets, type, recv, counts, offsets, type,
                    comm);
    case CORE_ALLTOALLW:
        return CALL(Alltoallw, Ialltoallw, send, counts, offsets, types, recv, counts, offsets,
                    types, comm);
    case CORE_GATHER:
        return CALL(Gather, Igather, send, count, type, recv, count, type, BENCH_ROOT, comm);
    case CORE_GATHERV:
        return CALL(Gatherv, Igatherv, send, count, type, recv, counts, offsets, type, BENCH_ROOT,
                    comm);
    case CORE_SCATTER:
        return CALL(Scatter, Iscatter, input ? input : recv, count, type,
                    input ? recv : MPI_IN_PLACE, count, type, BENCH_ROOT, comm);
    case CORE_SCATTERV:
        return CALL(Scatterv, Iscatterv, input ? input : recv, counts, offsets, type,
                    input ? recv : MPI_IN_PLACE, count, type, BENCH_ROOT, comm);
    case CORE_SCAN:
        return CALL(Scan, Iscan, send, recv, count, type, test->op, comm);
    case CORE_EXSCAN:
        return CALL(Exscan, Iexscan, send, recv, count, type, test->op, comm);
    case CORE_NEIGHBOR_ALLGATHER:
        return CALL(Neighbor_allgather, Ineighbor_allgather, send, count, type, recv, count, type,
                    comm);
    case CORE_NEIGHBOR_ALLGATHERV:
        return CALL(Neighbor_allgatherv, Ineighbor_allgatherv, send, count, type, recv, counts,
                    offsets, type, comm);
    case CORE_NEIGHBOR_ALLTOALL:
        return CALL(Neighbor_alltoall, Ineighbor_alltoall, send, count, type, recv, count, type,
                    comm);
    case CORE_NEIGHBOR_ALLTOALLV:
        return CALL(Neighbor_alltoallv, Ineighbor_alltoallv, send, counts, offsets, type, recv,
                    counts, offsets, type, comm);
    case CORE_NEIGHBOR_ALLTOALLW:
        return CALL(Neighbor_alltoallw, Ineighbor_alltoallw, send, counts, test->addresses, types,
                    recv, counts, test->addresses, types, comm);
    case CORE_BARRIER:
    case CORE_COLL_COUNT: /* with no default, the compiler names a collective that is missing */
        break;
    }
    return CALL(Barrier, Ibarrier, comm);
}

/* pgshim sees a call of PMPI_Wait and its like, but not one through a pointer that was looked up.
 */
struct bench_request_calls bench_mpi_request_calls(bool stock)
{
    if (!stock)
        return (struct bench_request_calls){MPI_Start, MPI_Wait, MPI_Test, MPI_Request_free};
    return (struct bench_request_calls){.start = dlsym(RTLD_DEFAULT, "PMPI_Start"),
                                        .wait = dlsym(RTLD_DEFAULT, "PMPI_Wait"),
                                        .test = dlsym(RTLD_DEFAULT, "PMPI_Test"),
                                        .free = dlsym(RTLD_DEFAULT, "PMPI_Request_free")};
}

void bench_mpi_call_open(struct bench_mpi_case *test, bool stock, const void *send, void *recv)
{
    test->sides[stock] =
        (struct bench_side){send, recv, MPI_REQUEST_NULL, bench_mpi_request_calls(stock)};
    if (test->data.point.form == BENCH_PERSISTENT)
        call(test, stock, BENCH_PERSISTENT);
}

void bench_mpi_call_close(struct bench_mpi_case *test, bool stock)
{
    struct bench_side *side = &test->sides[stock];

    if (test->data.point.form == BENCH_PERSISTENT)
        side->calls.free(&side->request);
}

void bench_mpi_call_blocking(struct bench_mpi_case *test, bool stock)
{
    call(test, stock, BENCH_BLOCKING);
}

void bench_mpi_call_start(struct bench_mpi_case *test, bool stock)
{
    struct bench_side *side = &test->sides[stock];

    if (test->data.point.form == BENCH_PERSISTENT)
        side->calls.start(&side->request);
    else
        call(test, stock, BENCH_NONBLOCKING);
}

void bench_mpi_call_wait(struct bench_mpi_case *test, bool stock)
{
    struct bench_side *side = &test->sides[stock];

    side->calls.wait(&side->request, MPI_STATUS_IGNORE);
}
