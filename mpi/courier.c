#include "mpi/courier.h"

#include <stdlib.h>
#include <string.h>

#define ACTION "carry a message for which shared memory has no room"

struct parcel {
    MPI_Request request;
    struct parcel *next;
    char data[];
};

static MPI_Comm world;
static int first_tag;
static _Thread_local struct parcel *oldest, *newest;

size_t mpi_courier_start(MPI_Comm the_world, int the_first_tag)
{
    int *max_tag, found;

    world = the_world;
    first_tag = the_first_tag;
    pmpi.Comm_get_attr(pmpi.comm_world, MPI_TAG_UB, &max_tag, &found);
    return (size_t)(*max_tag - first_tag);
}

bool mpi_courier_has_sent_all(void)
{
    while (oldest) {
        struct parcel *parcel = oldest;
        int done = 1;

        pmpi.Test(&parcel->request, &done, MPI_STATUS_IGNORE);
        if (!done)
            return false;
        oldest = parcel->next;
        free(parcel);
    }
    return true;
}

/* MPI may read the parcels at any time, so they are never freed. */
void mpi_courier_give_up(void)
{
    for (; oldest; oldest = oldest->next)
        pmpi.Request_free(&oldest->request);
}

int mpi_courier_send(int rank, int tag, const void *data, size_t bytes)
{
    struct parcel *parcel = malloc(sizeof *parcel + bytes);

    if (!parcel)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a message of %zu bytes", bytes);
    (void)mpi_courier_has_sent_all();
    memcpy(parcel->data, data, bytes);

    int code = pmpi.Isend(parcel->data, (int)bytes, pmpi.byte, rank, first_tag + tag, world,
                          &parcel->request);
    if (code != MPI_SUCCESS) {
        free(parcel);
        return mpi_status(code, ACTION);
    }
    parcel->next = NULL;
    *(oldest ? &newest->next : &oldest) = parcel;
    newest = parcel;
    return CORE_OK;
}

int mpi_courier_receive(int rank, int tag, void *out, size_t bytes)
{
    MPI_Request request;

    return mpi_complete(
        pmpi.Irecv(out, (int)bytes, pmpi.byte, rank, first_tag + tag, world, &request), &request,
        ACTION);
}
