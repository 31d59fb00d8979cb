/*
 * Two ranks. Rank 0 prints whether a send of 60,000 bytes ends before its
 * receive is posted. Each prints the transport's variables that are left for its children.
 *
 * With an argument, the rank first starts a "session", or only prints its MPI's "version".
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t has_lost_child;

static void note_child(int number)
{
    has_lost_child = number == SIGCHLD;
}

int main(int argc, char **argv)
{
    static char message[60000];
    int rank, has_ended = 0, unused;
    MPI_Request request = MPI_REQUEST_NULL;

    if (argc > 1 && strcmp(argv[1], "version") == 0)
        return MPI_Get_library_version(message, &unused) != MPI_SUCCESS || puts(message) < 0;
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    MPI_Session session;

    if (argc > 1 && strcmp(argv[1], "session") == 0)
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
#endif
    signal(SIGCHLD, note_child);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &unused);
    if (has_lost_child)
        puts("a child ended");
#ifdef JOINS
    MPI_Comm_get_parent(&(MPI_Comm){MPI_COMM_NULL});
#endif
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        MPI_Isend(message, sizeof message, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 20; i++) {
        MPI_Sendrecv(NULL, 0, MPI_BYTE, 1 - rank, 1, NULL, 0, MPI_BYTE, 1 - rank, 1, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        MPI_Test(&request, &has_ended, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("the send %s\n", has_ended ? "ended" : "waited");
    else
        MPI_Recv(message, sizeof message, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (char **entry = environ; *entry; entry++)
        if (strstr(*entry, "_size=") || strstr(*entry, "SEG_SIZE=") || strstr(*entry, "CELL_SIZE="))
            printf("left: %s\n", *entry);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
    if (argc > 1 && strcmp(argv[1], "session") == 0)
        MPI_Session_finalize(&session);
#endif
    return MPI_Finalize();
}
