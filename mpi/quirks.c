#include "mpi/quirks.h"

static const struct mpi_quirks of_family[] = {
    [MPI_FAMILY_OMPI] = {.uses_pmix = true,
                         .idup_disturbs_parent = true,
                         .has_odd_types = true,
                         .gathers_into_uncommitted = true,
                         .allreduce_splits_ops = true,
                         .reduce_shows_input = true,
                         .reduces_on_host = true,
                         .empty_root_leaves_gather = true,
                         .fortran_skips_c_names = true},
    [MPI_FAMILY_MPICH] = {.allreduce_may_overtake = true,
                          .deletes_world_attributes = true,
                          .fault_tolerance_breaks_test = true,
                          .refuses_null_buffers = true,
                          .alias_check_varies = true,
                          .allgather_init_keeps_type = true},
};

struct mpi_quirks mpi_quirks_find(void)
{
    struct mpi_quirks quirks = of_family[mpi_library_find().family];
    bool is_intel = mpi_library_symbol("I_MPI_Check_image_status");

    quirks.allreduce_splits_ops |= is_intel;
    quirks.reduce_splits_ops |= is_intel;
    quirks.alltoallv_sends_empty = mpi_library_symbol("orte_init"); /* Open MPI 4 */
    quirks.reduces_on_host &= !mpi_library_switch("OMPI_MCA_coll_ucc_enable");
    return quirks;
}

/* Only ob1 gives it for a real peer. A poll of its transport for CUDA takes one message. */
uintptr_t mpi_quirks_queued_send(bool is_fortran)
{
    void *request = mpi_library_symbol("ompi_request_empty");

    if (!request || mpi_library_symbol("mca_btl_smcuda"))
        return 0;
    return is_fortran ? 1 : (uintptr_t)request;
}
