/* Makes the calls that tool.c counts: one sum alone, one message, three sums on all. */
#include "tests/mpi/harness.h"

int main(void)
{
    start_mpi(MPI_THREAD_SINGLE);

    int token = world_rank, peer = world_rank ^ 1;
    MPI_Comm alone;

    /* A first call shows pgshim whose handles the program has, so it brings none that is
     * predefined. */
    MPI_Comm_dup(MPI_COMM_SELF, &alone);
    check_sum(alone, 1);
    MPI_Comm_free(&alone);
    MPI_Sendrecv_replace(&token, 1, MPI_INT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE_EQUAL(token, peer);
    for (long salt = 0; salt < 3; salt++)
        check_sum(MPI_COMM_WORLD, salt);
    return MPI_Finalize();
}
