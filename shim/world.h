/* What one process knows of MPI_COMM_WORLD and of the job, and how it stops the job. */
#pragma once

#include "core/scratch.h"
#include "group/job.h"
#include "mpi/pmpi.h"

enum shim_mode {
    SHIM_OFF,   /* before MPI_Init, after MPI_Finalize, or with sessions alone */
    SHIM_ASIDE, /* see shim/start/aside.h */
    SHIM_PLAIN,
    SHIM_WATCHED, /* something wants a look at every call */
};

enum {
    SHIM_TAG_PACK,
    SHIM_TAG_ROLL_CALL = SHIM_TAG_PACK + 64,
    SHIM_TAG_NOTE,
    SHIM_TAG_CHASER,
    SHIM_TAG_PARCEL,
    SHIM_TAG_FIRST_FREE
};

struct shim_world {
    enum shim_mode mode;
    enum core_reason aside_reason; /* in SHIM_ASIDE */
    int rank, size;
    /* Our duplicate of MPI_COMM_WORLD, on which errors return. With fault tolerance, MPI_COMM_SELF.
     */
    MPI_Comm comm;
    bool has_gpu;          /* some rank sees a GPU device file */
    bool sees_requests;    /* no rank has a tool that hides them; see shim/requests/requests.h */
    bool checks_arguments; /* this is Open MPI, with its argument check on */
    struct group_options options;
    struct group_job job;
};

extern struct shim_world shim_world PER_ABI(shim_world);

/* Prints core_error_text() and aborts the job. Ranks that expect another to give the same message
 * pass `speak_first` false, and speak only if the job outlives a short wait. */
_Noreturn void shim_world_stop(bool speak_first) PER_ABI(shim_world_stop);

/* Stops the job if memory is short, since one rank cannot fall back alone. */
void *shim_allocate(size_t bytes) PER_ABI(shim_allocate);

/* The same of core_scratch_take. */
CORE_INLINE void *shim_scratch(struct core_scratch *scratch, enum core_scratch_use use,
                               size_t bytes)
{
    char *memory = core_scratch_take(scratch, use, bytes);

    if (!memory)
        shim_world_stop(true);
    return memory;
}
