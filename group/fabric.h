/* Which of a job's two links carries what between hosts: RDMA, or the program's MPI. */
#pragma once

#include "group/group.h"

/* Whether RDMA takes small messages, and large ones. Equal on all ranks. */
struct group_fabric {
    bool takes_small, takes_large;
};

/*
 * Collective over a group that has its engine. The leaders bring both links, with nothing under
 * way, and pass messages round their ring: 17 of 64 bytes and 4 MiB in all, on each. A failure of
 * RDMA is every rank's.
 */
int group_fabric_measure(struct group *group, struct core_link *mpi, struct core_link *rdma,
                         struct group_fabric *out_fabric);

/* Local. Makes one link of the two, for a fabric that takes one size only. It takes over `rdma`
 * on success, and `mpi` must outlive it. Both must be connected. */
int group_fabric_join(struct group_fabric fabric, struct core_link *mpi, struct core_link *rdma,
                      struct core_link **out_link);
