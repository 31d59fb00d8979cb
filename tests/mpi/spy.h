/* What pgshim has asked of stock MPI and of the system. Link with spy.c. */
#pragma once

/* Calls of PMPI_(I)allreduce, PMPI_Bcast, PMPI_Reduce and PMPI_Isend, whoever made them. */
int spy_stock_calls(void);

/* Calls of PMPI_Iprobe and PMPI_Improbe. */
int spy_probes(void);

int spy_sleeps(void);

/* Collective over MPI_COMM_WORLD. Never ends unless every rank sleeps in a long wait. */
void spy_await_sleeps(void);
