#include "mpi/courier.h"

#include <stdlib.h>
#include <string.h>

#define ACTION "carry a message for which shared memory has no room"

struct parcel {
    MPI_Request request;
    struct parcel *next;
    uint32_t label; /* the message begins here */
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

int mpi_courier_send(int rank, int tag, uint32_t label, const void *data, size_t bytes)
{
    struct parcel *parcel = malloc(sizeof *parcel + bytes);

    if (!parcel)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a message of %zu bytes", bytes);
    (void)mpi_courier_has_sent_all();
    parcel->label = label;
    memcpy(parcel->data, data, bytes);

    int code = pmpi.Isend(&parcel->label, (int)(sizeof label + bytes), pmpi.byte, rank,
                          first_tag + tag, world, &parcel->request);
    if (code != MPI_SUCCESS) {
        free(parcel);
        return mpi_status(code, ACTION);
    }
    parcel->next = NULL;
    *(oldest ? &newest->next : &oldest) = parcel;
    newest = parcel;
    return CORE_OK;
}

int mpi_courier_receive(int rank, int tag, uint32_t label, void *out, size_t bytes)
{
    struct parcel *parcel = malloc(sizeof *parcel + bytes);

    if (!parcel)
        return core_fail(CORE_ERR_MEMORY, "out of memory for a message of %zu bytes", bytes);

    int status = mpi_complete(pmpi.Irecv(&parcel->label, (int)(sizeof label + bytes), pmpi.byte,
                                         rank, first_tag + tag, world, &parcel->request),
                              &parcel->request, ACTION);
    /* MPI may still write to it. */
    if (status != CORE_OK)
        return status; /* NOLINT(clang-analyzer-unix.Malloc) */
    if (parcel->label == label)
        memcpy(out, parcel->data, bytes);
    else
        status = core_fail(CORE_ERR_ARGUMENT,
                           "ranks disagree: the world's rank %d has sent data in an earlier call, "
                           "which this rank did not take",
                           rank);
    free(parcel);
    return status;
}
