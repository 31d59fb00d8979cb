#!/bin/bash
# Error handlers and ops that throw or longjmp past a call.
. "$(dirname "$0")/../mpi/lib.sh"

# escapes "SETTING..." CASE...
escapes() {
    local settings program
    read -ra settings <<<"$1"
    program=$(mpi_program tools/escapes.c "$SRC/tests/tools/escapes.cpp" -lstdc++)
    ((${#settings[@]} == 0)) || export "${settings[@]?}"
    passes shimmed -n 2 "$program" "${@:2}"
    says "done: ${*: -1}"
    [[ $2 == from_narrowed_call ]] || ran allreduce shm
}

narrowed() {
    [ "$MPI_FAMILY" = openmpi ] || skip "this MPI has large-count forms of its own"
    escapes "PGSHIM_COLLECTIVES=^allgatherv JUMP=1" from_narrowed_call
}

ALL=(from_our_error from_stock_error from_own_op)

on_every_mpi() {
    check "exceptions, under the hang guard" escapes "PGSHIM_HANG_WARN=0.02" "${ALL[@]}"
    check "a narrowed call leaks nothing" narrowed
}

on_one_mpi() {
    check "exceptions, with nothing watching" escapes "" "${ALL[@]}"
    check "longjmp, under guards and the report" \
        reported escapes "JUMP=1 PGSHIM_HANG_WARN=0.02 PGSHIM_TIMEOUT=1000 PGSHIM_REPRODUCIBLE=1" "${ALL[@]}"
    check "exceptions, under VERIFY" escapes PGSHIM_VERIFY=1 from_stock_error from_own_op
}

each_mpi on_every_mpi
MPI_LIST=${MPI_LIST%% *} each_mpi on_one_mpi
finish
