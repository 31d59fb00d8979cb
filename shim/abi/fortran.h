/* Fortran's arguments, for the collectives that give a request. */
#pragma once

#include "shim/args.h"

/* Fills in the collective's own, and returns the word after them. The caller frees both `lists`. */
uintptr_t *shim_fortran_collect(uintptr_t *words, struct shim_args *args, MPI_Datatype *lists[2])
    PER_ABI(shim_fortran_collect);

MPI_Request shim_fortran_request(const int *handle) PER_ABI(shim_fortran_request);
void shim_fortran_give_request(MPI_Request request, int *out_handle)
    PER_ABI(shim_fortran_give_request);

/* Sets an INTEGER that may be absent. */
void shim_fortran_give(int *out_integer, int value) PER_ABI(shim_fortran_give);
