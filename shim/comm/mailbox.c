#include "shim/comm/mailbox.h"

#include "shim/world.h"

#include <stdlib.h>

struct shim_parcel {
    MPI_Request request;
    struct shim_parcel *next;
    char note[];
};

static void release_parcels(struct shim_mailbox *mailbox)
{
    for (struct shim_parcel **link = &mailbox->parcels, *parcel; (parcel = *link);) {
        int done = 1;

        pmpi.Test(&parcel->request, &done, MPI_STATUS_IGNORE);
        if (done) {
            *link = parcel->next;
            free(parcel);
        } else {
            link = &parcel->next;
        }
    }
}

void shim_mailbox_post(struct shim_mailbox *mailbox, const void *note, int world_rank)
{
    struct shim_parcel *parcel = shim_allocate(sizeof *parcel + mailbox->note_bytes);

    memcpy(parcel->note, note, mailbox->note_bytes);
    if (pmpi.Isend(parcel->note, (int)mailbox->note_bytes, pmpi.byte, world_rank, mailbox->tag,
                   shim_world.comm, &parcel->request) != MPI_SUCCESS) {
        free(parcel);
        return;
    }
    pthread_mutex_lock(&mailbox->lock);
    parcel->next = mailbox->parcels;
    mailbox->parcels = parcel;
    mailbox->unreceived++;
    pthread_mutex_unlock(&mailbox->lock);
}

/* By a probe: MPICH 5.0's receive from any source misses what has come from another host. */
bool shim_mailbox_take(struct shim_mailbox *mailbox, void *out_note, int *out_world_rank)
{
    MPI_Message message;
    MPI_Status status;
    int found = 0;

    pthread_mutex_lock(&mailbox->lock);
    release_parcels(mailbox);
    pmpi.Improbe(MPI_ANY_SOURCE, mailbox->tag, shim_world.comm, &found, &message, &status);
    if (found) {
        pmpi.Mrecv(out_note, (int)mailbox->note_bytes, pmpi.byte, &message, MPI_STATUS_IGNORE);
        if (out_world_rank)
            *out_world_rank = status.MPI_SOURCE;
        mailbox->unreceived--;
    }
    pthread_mutex_unlock(&mailbox->lock);
    return found;
}

static int64_t sum_unreceived(const struct shim_mailbox *mailbox)
{
    int64_t sum = mailbox->unreceived;
    MPI_Request request;

    if (mpi_complete(
            pmpi.Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, shim_world.comm, &request),
            &request, "meet in MPI_Finalize") != CORE_OK)
        shim_world_stop(true);
    return sum;
}

void shim_mailbox_close(struct shim_mailbox *mailbox)
{
    void *note = shim_allocate(mailbox->note_bytes);

    while (sum_unreceived(mailbox) > 0)
        while (shim_mailbox_take(mailbox, note, NULL))
            continue;
    while (mailbox->parcels)
        release_parcels(mailbox);
    free(note);
    /* A rank that dozed in the sum must not still poll when the others go on; see shim/world.c. */
    pmpi.Barrier(shim_world.comm);
}
