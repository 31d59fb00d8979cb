#!/bin/bash
# Waiting inside pgshim keeps the rest of MPI moving.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

PENDING=(pending_irecv strided_isend bsend passive_rma nonblocking_collective)

# On one core, waiting skips the spin.
on_one_core() {
    taskset -pc "$(taskset -pc $BASHPID | sed 's/.*[ ,-]//')" $BASHPID
    OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_mpi_yield_when_idle=1 on_shm "$@"
}

all_cases() {
    local case
    for case in "${PENDING[@]}" irecv_after_long_wait loop_until_delivered; do
        check "${case//_/ }" on_shm 2 progress "$case"
    done
    if [ "$MPI_FAMILY" = openmpi ]; then
        check "pending operations on one core" on_one_core 2 progress "${PENDING[@]}"
        check "nobody leaves a Barrier of 11 early" on_shm 11 progress barrier_holds
    fi
    check "nobody leaves a Barrier of 3 early" on_shm 3 progress barrier_holds
    check "wildcard receives match nothing of ours" on_shm 2 progress wildcards_match_nothing_of_ours
    check "what was sent before a collective is found after it" \
        on_shm 2 progress sent_before_is_found_after
    UCX_TLS=^cma check "a late rank gets through MPI_Finalize where UCX uses TCP" \
        on_shm 2 progress late_to_finalize
    check "a small Bcast's root does not wait" on_shm 2 progress small_bcast_does_not_wait
    check "threads make first calls at once" on_shm 2 threads at_once
    check "a thread's first call has a derived type" on_shm 2 threads first_call_packs
    check "threads take turns under MPI_THREAD_SERIALIZED" on_shm 2 threads in_turn
}

each_mpi all_cases
finish
