/* Short notes between any ranks of the world. Nobody waits, neither to send one nor for one. */
#pragma once

#include "mpi/pmpi.h"

#include <pthread.h>

/* Thread-safe. Every rank has one with the same tag and length of note. */
struct shim_mailbox {
    int tag;
    size_t note_bytes;
    pthread_mutex_t lock;
    struct shim_parcel *parcels;
    int64_t unreceived; /* notes sent, less notes received */
};

#define SHIM_MAILBOX(the_tag, note_type)                                                     \
    {                                                                                        \
        .tag = (the_tag), .note_bytes = sizeof(note_type), .lock = PTHREAD_MUTEX_INITIALIZER \
    }

void shim_mailbox_post(struct shim_mailbox *mailbox, const void *note, int world_rank)
    PER_ABI(shim_mailbox_post);

/* False if no note has come. Ask seldom: on MPICH it walks the program's unexpected messages. */
bool shim_mailbox_take(struct shim_mailbox *mailbox, void *out_note, int *out_world_rank)
    PER_ABI(shim_mailbox_take);

/* Collective over the world, after its last note: MPI wants every message received before it ends.
 */
void shim_mailbox_close(struct shim_mailbox *mailbox) PER_ABI(shim_mailbox_close);
