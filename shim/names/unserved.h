/* Says so when a job runs on stock MPI alone: an A/B of stock against stock must be noticed. */
#pragma once

#include "mpi/library.h"

/* Warns once, on the job's first rank. Needs no working MPI. */
void shim_unserved_warn(const char *format, ...) CORE_PRINTF(1);

/* The same, for an MPI that this build has no adapter for. */
void shim_unserved_library(struct mpi_library library);

/* The same, for a layer with its own handles above the MPI. */
void shim_unserved_layer(void);

/* For the report: why the whole job is left to stock MPI. Usually NULL. */
extern const char *_Atomic shim_unserved_reason CORE_HIDDEN;

/* If the shim never starts, the warning comes at exit. */
extern _Atomic bool shim_has_started CORE_HIDDEN;
extern _Atomic bool shim_missed_calls CORE_HIDDEN;     /* a collective came before that */
extern _Atomic bool shim_has_foreign_init CORE_HIDDEN; /* some MPI_Init is not the MPI's */
