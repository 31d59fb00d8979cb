/* An invalid argument gets the error that this MPI gives without pgshim, and leaves the ranks in
 * step. */
#include "tests/mpi/calls.h"

static int handler_calls, in[64], out[64];

static void count_error(MPI_Comm *comm, int *error, ...)
{
    (void)comm;
    (void)error;
    handler_calls++;
}

static void require_alike(int stock, int stock_handler_calls, int ours)
{
    MPI_Error_class(stock, &stock);
    MPI_Error_class(ours, &ours);
    /* MPICH 5.0 returns success once a handler has run. */
    REQUIRE(stock != MPI_SUCCESS || stock_handler_calls > 0);
    REQUIRE_EQUAL(ours, stock);
    REQUIRE_EQUAL(handler_calls, 2 * stock_handler_calls);
    handler_calls = 0;
}

#define REJECTED(name, ...)                                   \
    do {                                                      \
        int stock, calls;                                     \
                                                              \
        DOING("%s(%s)", #name, #__VA_ARGS__);                 \
        stock = PMPI_##name(__VA_ARGS__);                     \
        calls = handler_calls;                                \
        require_alike(stock, calls, MPI_##name(__VA_ARGS__)); \
    } while (0)

static void bad_reductions(MPI_Comm comm, int count, MPI_Datatype type, MPI_Op op)
{
    REJECTED(Allreduce, in, out, count, type, op, comm);
    REJECTED(Reduce, in, out, count, type, op, 0, comm);
    REJECTED(Reduce_scatter, in, out, (int[]){count, count}, type, op, comm);
    REJECTED(Reduce_scatter_block, in, out, count, type, op, comm);
}

static void bad_moves(MPI_Comm comm, int count, MPI_Datatype type)
{
    int ones[] = {1, 1}, at[] = {0, 1};

    REJECTED(Bcast, out, count, type, 0, comm);
    REJECTED(Allgather, in, count, type, out, 1, MPI_INT, comm);
    REJECTED(Allgatherv, in, count, type, out, ones, at, MPI_INT, comm);
    REJECTED(Alltoall, in, count, type, out, 1, MPI_INT, comm);
    REJECTED(Alltoall, in, 1, MPI_INT, out, count, type, comm);
}

static void bad_buffers(MPI_Comm comm)
{
    int ones[] = {1, 1}, at[] = {0, 1};

    REJECTED(Allreduce, in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm);
    REJECTED(Reduce_scatter, in, MPI_IN_PLACE, ones, MPI_INT, MPI_SUM, comm);
    REJECTED(Reduce_scatter_block, in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm);
    REJECTED(Allgather, in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm);
    REJECTED(Allgatherv, in, 1, MPI_INT, MPI_IN_PLACE, ones, at, MPI_INT, comm);
    REJECTED(Alltoall, in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm);
    REJECTED(Allreduce, out, out, 2, MPI_INT, MPI_SUM, comm);
    /* The root alone, which counts on that. */
    if (world_rank == 0)
        REJECTED(Reduce, out, out, 2, MPI_INT, MPI_SUM, 0, comm);
#ifdef OPEN_MPI
    REJECTED(Bcast, MPI_IN_PLACE, 1, MPI_INT, 0, comm);
    REJECTED(Reduce, MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 1 - world_rank, comm);
    REJECTED(Alltoall, in, 2, MPI_INT, out, 1, MPI_INT, comm);
    REJECTED(Allgatherv, in, 1, MPI_INT, out, ones, NULL, MPI_INT, comm);
    REJECTED(Reduce_scatter, in, out, NULL, MPI_INT, MPI_SUM, comm);
#else
    REJECTED(Allreduce, out, out, 1, MPI_INT, MPI_SUM, comm);
    REJECTED(Allreduce, NULL, out, 1, MPI_INT, MPI_SUM, comm);
    REJECTED(Allreduce, in, NULL, 1, MPI_INT, MPI_SUM, comm);
    REJECTED(Bcast, NULL, 1, MPI_INT, 0, comm);
#endif
}

static void bad_calls(MPI_Comm comm)
{
    MPI_Datatype pair, uncommitted;

    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
#ifdef OPEN_MPI /* MPICH 4.0 crashes */
    bad_reductions(comm, -1, MPI_INT, MPI_SUM);
#endif
#if !defined MPI_ABI_VERSION && MPICH_NUMVERSION < 50000000 /* MPICH 5.0 crashes */
    bad_reductions(comm, 1, MPI_DATATYPE_NULL, MPI_SUM);
#endif
    bad_reductions(comm, 1, MPI_INT, MPI_OP_NULL);
    bad_reductions(comm, 1, MPI_DOUBLE, MPI_BAND);
    bad_reductions(comm, 1, MPI_INT, MPI_MINLOC);
    bad_reductions(comm, 1, MPI_C_DOUBLE_COMPLEX, MPI_MAX);
    bad_reductions(comm, 1, MPI_DOUBLE_INT, MPI_SUM);
    bad_reductions(comm, 1, pair, MPI_SUM);
    bad_reductions(MPI_COMM_NULL, 1, MPI_INT, MPI_SUM);
    bad_moves(comm, -1, MPI_INT);
    bad_moves(comm, 1, MPI_DATATYPE_NULL);
    bad_moves(comm, 1, uncommitted);
    REJECTED(Bcast, out, 1, MPI_INT, 0, MPI_COMM_NULL);
    REJECTED(Alltoall, in, 1, MPI_INT, out, 1, MPI_INT, MPI_COMM_NULL);
    REJECTED(Barrier, MPI_COMM_NULL);
    for (int root = -9; root <= world_size; root += world_size + 9) {
        REJECTED(Bcast, out, 1, MPI_INT, root, comm);
        REJECTED(Reduce, in, out, 1, MPI_INT, MPI_SUM, root, comm);
    }
    bad_buffers(comm);
}

/* Needs 2 ranks. Makes 18 valid calls on each. */
static void returned(void)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    bad_calls(MPI_COMM_WORLD);
    check_every_collective(MPI_COMM_WORLD, 3, 1);
    bad_calls(MPI_COMM_WORLD);
    if (world_rank == 1)
        REJECTED(Bcast, out, -1, MPI_INT, 0, MPI_COMM_WORLD);
    check_every_collective(MPI_COMM_WORLD, 3, 2);
}

static void meet_on_error(MPI_Comm *comm, int *error, ...)
{
    (void)error;
    MPI_Barrier(*comm);
}

static void nested(void)
{
    MPI_Errhandler handler;

    MPI_Comm_create_errhandler(meet_on_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Bcast(out, -1, MPI_INT, 0, MPI_COMM_WORLD);
}

/* The other ranks wait in pgshim's code meanwhile. */
static void fatal(void)
{
    check_sum(MPI_COMM_WORLD, 1);
    MPI_Bcast(out, 1, MPI_INT, world_rank == 0 ? world_size : 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void aborted(void)
{
    check_sum(MPI_COMM_WORLD, 1);
    if (world_rank == 1)
        MPI_Abort(MPI_COMM_WORLD, 42);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    pause();
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        CASE(returned), CASE(nested), CASE(fatal), CASE(aborted), {0}};

    if (argc == 1)
        return MPI_Barrier(MPI_COMM_WORLD); /* before MPI_Init */
    return run_cases(cases, argv + 1, MPI_THREAD_SINGLE);
}
