/* Which of a job's two links carries what between hosts: RDMA, or the program's MPI. */
#pragma once

#include "group/group.h"

/* Below the 64 KiB from which MPIs over TCP wait for the receiver. */
enum { GROUP_CUT_BYTES = 62 * CORE_KIB };

/* Equal on all ranks. */
struct group_fabric {
    bool takes_small, takes_large; /* whether RDMA takes such messages */
    size_t small_bytes;            /* up to which they count as small */
    bool cuts;                     /* whether MPI is faster in pieces of GROUP_CUT_BYTES */
};

static inline bool group_fabric_takes_rdma(struct group_fabric fabric)
{
    return fabric.takes_small || fabric.takes_large;
}

/*
 * Collective over a group that has its engine. The first leaders bring their links, with nothing
 * under way, and pass messages round their ring. A failure is every rank's.
 */
int group_fabric_measure(struct group *group, struct core_link *mpi, struct core_link *rdma,
                         struct group_fabric *out_fabric);

/* Local. Makes one link of the two, for a fabric that takes one size only. It takes over `rdma`
 * on success, and `mpi` must outlive it. Both must be connected. */
int group_fabric_join(struct group_fabric fabric, struct core_link *mpi, struct core_link *rdma,
                      struct core_link **out_link);
