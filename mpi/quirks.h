/* Where MPIs behave differently. One ABI may hide any of them, so these are facts of the run. */
#pragma once

#include "mpi/library.h"

struct mpi_quirks {
    /* Its launcher speaks PMIx, and not PMI. */
    bool uses_pmix;
    /* A pending MPI_Comm_idup starts non-blocking collectives on its parent whenever it progresses,
     * and one of ours could match them. */
    bool idup_disturbs_parent;
    /* Its Allreduce may have shared memory of its own, beside the queues of messages. */
    bool allreduce_may_overtake;
    /* MPI_Finalize deletes the attributes of MPI_COMM_SELF, and then those of the world while
     * collectives still work. */
    bool deletes_world_attributes;
    /* With fault tolerance on, it aborts in any MPI_Test. It wants that switch equal on all ranks.
     */
    bool fault_tolerance_breaks_test;
    /* It departs from the standard on a stride of -1 byte, and on a struct with an empty derived
     * member. */
    bool has_odd_types;
    /* Its gathers and scatters take a receive type that is not committed. */
    bool gathers_into_uncommitted;
    /* From 32 KiB, that call gives a user's op that commutes only a part of the buffer. */
    bool allreduce_splits_ops, reduce_splits_ops;
    /* Its Reduce gives such an op the program's own send buffer. */
    bool reduce_shows_input;
    /* It refuses a null buffer with a count, even if no data would come. */
    bool refuses_null_buffers;
    /* Which reductions it refuses for one buffer given twice depends on its build and settings. */
    bool alias_check_varies;
    /* Its MPI_Allgather_init may take a reference to the receive type that only a run gives back.
     */
    bool allgather_init_keeps_type;
    /* Its Alltoallv may send empty blocks, so a rank may leave room for one that is missing. */
    bool alltoallv_sends_empty;
    /* The root of a Gather returns at once if it sends nothing itself. */
    bool empty_root_leaves_gather;
    /* Even if it is CUDA-aware, it reduces on the host: far slower than our staging, and in some
     * calls with no copy, which crashes. */
    bool reduces_on_host;
    /* Its Fortran bindings go to PMPI. Otherwise only mpi_f08's calls without a buffer do. */
    bool fortran_skips_c_names;
};

/* Of the program's MPI. */
struct mpi_quirks mpi_quirks_find(void);

/* The request of a send that went straight into its receiver's queue, from which one poll takes 16
 * or more. 0 if no handle tells so. Ask after MPI_Init, which loads the transports. */
uintptr_t mpi_quirks_queued_send(bool is_fortran);
