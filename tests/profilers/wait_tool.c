/* A PMPI tool that follows a receive from its start to the call that ends it, as tracers do. */
#include <mpi.h>
#include <stdio.h>

static MPI_Request open_receive = MPI_REQUEST_NULL;
static int starts, waits, waitalls, waitanys, tests;

static int place_of_receive(int count, const MPI_Request *requests)
{
    for (int i = 0; i < count && open_receive != MPI_REQUEST_NULL; i++)
        if (requests[i] == open_receive)
            return i;
    return -1;
}

static int count_end(int place, const MPI_Request *requests, int *counter, int code)
{
    if (place >= 0 && requests[place] == MPI_REQUEST_NULL) {
        open_receive = MPI_REQUEST_NULL;
        ++*counter;
    }
    return code;
}

int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    int code = PMPI_Irecv(buffer, count, type, from, tag, comm, request);

    starts++;
    open_receive = *request;
    return code;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    int place = place_of_receive(1, request);

    return count_end(place, request, &waits, PMPI_Wait(request, status));
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    int place = place_of_receive(1, request);

    return count_end(place, request, &tests, PMPI_Test(request, flag, status));
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[])
{
    int place = place_of_receive(count, requests);

    return count_end(place, requests, &waitalls, PMPI_Waitall(count, requests, statuses));
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    int place = place_of_receive(count, requests);

    return count_end(place, requests, &waitanys, PMPI_Waitany(count, requests, index, status));
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    int place = place_of_receive(count, requests);

    return count_end(place, requests, &waitanys,
                     PMPI_Testany(count, requests, index, flag, status));
}

int MPI_Start(MPI_Request *request)
{
    return PMPI_Start(request);
}

int MPI_Request_free(MPI_Request *request)
{
    return PMPI_Request_free(request);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d Irecv end in %d Wait, %d Waitall, %d Waitany or Testany, %d Test\n",
           starts, waits, waitalls, waitanys, tests);
    return PMPI_Finalize();
}
