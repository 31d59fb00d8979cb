/* The shim's life in one process: from the end of MPI_Init to the start of MPI_Finalize. */
#pragma once

#include "group/job.h"
#include "mpi/pmpi.h"

enum shim_mode {
    SHIM_OFF,   /* before MPI_Init, after MPI_Finalize, or with sessions alone */
    SHIM_ASIDE, /* see shim/start/aside.h */
    SHIM_PLAIN,
    SHIM_WATCHED, /* something wants a look at every call */
};

enum { SHIM_TAG_PACK, SHIM_TAG_ROLL_CALL, SHIM_TAG_NOTE, SHIM_TAG_CHASER, SHIM_TAG_FIRST_FREE };

struct shim_world {
    enum shim_mode mode;
    int rank, size;
    /* Our duplicate of MPI_COMM_WORLD, on which errors return. With fault tolerance, MPI_COMM_SELF.
     */
    MPI_Comm comm;
    bool has_gpu;          /* some rank sees a GPU device file */
    bool checks_arguments; /* this is Open MPI, with its argument check on */
    struct group_options options;
    struct group_job job;
};

extern struct shim_world shim_world PER_ABI(shim_world);

/* Collective over MPI_COMM_WORLD, once, after MPI has started. Stops the job if it cannot. */
void shim_world_start(void) PER_ABI(shim_world_start);

/* Prints core_error_text() and aborts the job. Ranks that expect another to give the same message
 * pass `speak_first` false, and speak only if the job outlives a short wait. */
_Noreturn void shim_world_stop(bool speak_first) PER_ABI(shim_world_stop);

/* Collective. Stops the job unless every rank has the shim, valid settings (`settings_status`) and
 * the same shared ones. Gives all ranks' reasons to stand aside. `sees_births` becomes false if
 * it is on any rank. */
uint64_t shim_handshake(int settings_status, uint64_t tools_digest, bool *sees_births)
    PER_ABI(shim_handshake);
