/* An MPI that fails a reduce-scatter in place, for which libpg has borrowed memory. */
#include "tests/pg/check.h"

#include <malloc.h>
#include <mpi.h>

enum { COUNT = 4 << 20 };

/* libpg finds this before the MPI's own. */
int PMPI_Reduce_scatter(const void *sendbuf, void *recvbuf, const int recvcounts[],
                        MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)
{
    (void)sendbuf, (void)recvbuf, (void)recvcounts, (void)datatype, (void)op, (void)comm;
    return MPI_ERR_OTHER;
}

static size_t heap_bytes(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 heap = mallinfo2();
#else
    struct mallinfo heap = mallinfo();
#endif
    return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

int main(void)
{
    static int32_t values[COUNT];

    begin_program();
    OK(pg_init("mpi", NULL, PG_AUTO, PG_AUTO));

    size_t before_bytes = heap_bytes();
    REFUSED(pg_group_reduce_scatter(pg_default_group(), values, values, COUNT, DT_INT32, OP_SUM),
            PG_ERR_SYSTEM, "MPI failed");
    REQUIRE(heap_bytes() < before_bytes + sizeof values / 2);
    OK(pg_destroy());
    return end_program();
}
