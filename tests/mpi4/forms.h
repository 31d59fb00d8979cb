/* MPI 4's `_c` forms, found as a program finds them that was built for an older MPI too. */
#pragma once

#include "tests/mpi/harness.h"

#define WEAK __attribute__((weak)) int
#define ONE MPI_Count, MPI_Datatype
#define UNEVEN const MPI_Count[], const MPI_Aint[], MPI_Datatype
#define TYPED const MPI_Count[], const MPI_Aint[], const MPI_Datatype[]
/* NOLINTBEGIN(readability-redundant-declaration) */
WEAK MPI_Allreduce_c(const void *, void *, ONE, MPI_Op, MPI_Comm);
WEAK MPI_Bcast_c(void *, ONE, int, MPI_Comm);
WEAK MPI_Reduce_c(const void *, void *, ONE, MPI_Op, int, MPI_Comm);
WEAK MPI_Reduce_scatter_block_c(const void *, void *, ONE, MPI_Op, MPI_Comm);
WEAK MPI_Reduce_scatter_c(const void *, void *, const MPI_Count[], MPI_Datatype, MPI_Op, MPI_Comm);
WEAK MPI_Allgather_c(const void *, ONE, void *, ONE, MPI_Comm);
WEAK MPI_Allgatherv_c(const void *, ONE, void *, UNEVEN, MPI_Comm);
WEAK MPI_Alltoall_c(const void *, ONE, void *, ONE, MPI_Comm);
WEAK MPI_Alltoallv_c(const void *, UNEVEN, void *, UNEVEN, MPI_Comm);
WEAK MPI_Alltoallw_c(const void *, TYPED, void *, TYPED, MPI_Comm);
WEAK MPI_Gather_c(const void *, ONE, void *, ONE, int, MPI_Comm);
WEAK MPI_Gatherv_c(const void *, ONE, void *, UNEVEN, int, MPI_Comm);
WEAK MPI_Scatter_c(const void *, ONE, void *, ONE, int, MPI_Comm);
WEAK MPI_Scatterv_c(const void *, UNEVEN, void *, ONE, int, MPI_Comm);
WEAK MPI_Scan_c(const void *, void *, ONE, MPI_Op, MPI_Comm);
WEAK MPI_Exscan_c(const void *, void *, ONE, MPI_Op, MPI_Comm);
WEAK MPI_Neighbor_allgather_c(const void *, ONE, void *, ONE, MPI_Comm);
WEAK MPI_Neighbor_allgatherv_c(const void *, ONE, void *, UNEVEN, MPI_Comm);
WEAK MPI_Neighbor_alltoall_c(const void *, ONE, void *, ONE, MPI_Comm);
WEAK MPI_Neighbor_alltoallv_c(const void *, UNEVEN, void *, UNEVEN, MPI_Comm);
WEAK MPI_Neighbor_alltoallw_c(const void *, TYPED, void *, TYPED, MPI_Comm);
WEAK MPI_Op_create_c(void (*)(void *, void *, MPI_Count *, MPI_Datatype *), int, MPI_Op *);
WEAK PMPI_Alltoallv_c(const void *, UNEVEN, void *, UNEVEN, MPI_Comm);
/* NOLINTEND(readability-redundant-declaration) */
#undef ONE
#undef UNEVEN
#undef TYPED

#define LARGE_COUNT
