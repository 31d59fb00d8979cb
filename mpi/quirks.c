#include "mpi/quirks.h"

const struct mpi_quirks mpi_quirks_of[] = {
    [MPI_FAMILY_OMPI] = {.uses_pmix = true,
                         .idup_disturbs_parent = true,
                         .has_odd_types = true,
                         .gathers_into_uncommitted = true,
                         .splits_user_ops = true,
                         .fortran_skips_c_names = true},
    [MPI_FAMILY_MPICH] = {.allreduce_may_overtake = true,
                          .deletes_world_attributes = true,
                          .fault_tolerance_breaks_test = true,
                          .alias_check_varies = true},
};
