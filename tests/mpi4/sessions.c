/* Collectives on a communicator from MPI_Session_init. With an argument, beside MPI_Init's world;
 * with two, a request outlasts that. */
#include "tests/mpi/nine.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
int main(int argc, char **argv)
{
    MPI_Session session;
    MPI_Group everyone;
    MPI_Comm comm;

    (void)argv;
    if (argc > 1)
        start_mpi(MPI_THREAD_SINGLE);
    SUCCEEDS(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    SUCCEEDS(MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone));
    SUCCEEDS(
        MPI_Comm_create_from_group(everyone, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
    the_nine(comm);
    if (argc > 1) {
        the_nine(MPI_COMM_WORLD);
        the_nine(comm);
    }
    if (argc > 2) {
        MPI_Request request;
        int sum = 0;

        SUCCEEDS(MPI_Iallreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm, &request));
        SUCCEEDS(MPI_Finalize());
        SUCCEEDS(MPI_Wait(&request, MPI_STATUS_IGNORE));
        REQUIRE_EQUAL(sum, size_of(comm));
    }
    if (rank_in(comm) == 0)
        printf("right on %d ranks\n", size_of(comm));
    MPI_Comm_free(&comm);
    MPI_Group_free(&everyone);
    SUCCEEDS(MPI_Session_finalize(&session));
    return argc == 2 ? MPI_Finalize() : 0;
}
#else
int main(void)
{
    puts("this MPI has no sessions");
    return 0;
}
#endif
