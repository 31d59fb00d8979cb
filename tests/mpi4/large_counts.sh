#!/bin/bash
# MPI 4's large-count forms.
# PGTEST_HUGE=1 adds calls of more than 2^31 elements, which need 16 GiB and a minute.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"

# Without the flag, the linker would settle a weak name that no library defines as absent.
large() {
    mpi_program mpi4/large.c -fPIC -Wl,-z,dynamic-undefined-weak
}

large_on_shm() {
    PGSHIM_ENGINE=shm shimmed -n 2 "$(large)" small far
    ran_only '.*' shm
    (($(calls '.*' shm) == 2 * 11))
}

large_on_stock() {
    PGSHIM_ENGINE=mpi shimmed -n 2 "$(large)" small far
    ran_only '.*' mpi
    (($(calls '.*' mpi) == 2 * 11))
}

EDGES=(exchanges far_exchanges huge_rooms scans large_op intercommunicator)

# edges_ran ENGINE: each of these took the engine, and between two groups stock MPI.
edges_ran() {
    local name
    for name in alltoall{v,w} {gather,scatter}{,v} {,ex}scan neighbor_{allgather{,v},alltoall{,v,w}}; do
        ran "$name" "$1"
    done
    for name in alltoall{v,w} {gather,scatter}{,v}; do
        ran "$name" mpi intercommunicator
    done
}

edges_on_shm() {
    PGSHIM_ENGINE=shm passes shimmed -n 3 "$(large)" "${EDGES[@]}" odd_counts
    edges_ran shm
    counted "$(calls '.*' mpi intercommunicator)" '.*' mpi
}

edges_on_stock() {
    local names=("${EDGES[@]}")
    # Intel MPI itself crashes on room for more than 2^32 elements.
    ! is_intel || names=(exchanges far_exchanges scans large_op intercommunicator)
    PGSHIM_ENGINE=mpi passes shimmed -n 3 "$(large)" "${names[@]}" odd_counts_on_stock
    edges_ran mpi
    ran_only '.*' mpi
    [ "$MPI_FAMILY" != openmpi ] || says "alltoallv: this MPI has no large-count form.*use smaller calls"
}

huge() {
    [ -n "${PGTEST_HUGE:-}" ] || skip "set PGTEST_HUGE=1"
    PGSHIM_ENGINE=$1 PGTEST_TIMEOUT=600 shimmed -n 2 "$(large)" huge_edges huge huge_blocks
    ran_only '.*' "$1"
}

cases() {
    check "large-count forms run on shm" reported large_on_shm
    check "large-count forms run on stock MPI, also one that lacks them" reported large_on_stock
    check "gathers, scatters, scans and the like run on shm, also past INT_MAX" reported edges_on_shm
    check "they run on stock MPI too, or are refused" reported edges_on_stock
    check "more than 2^31 elements on shm" reported huge shm
    check "more than 2^31 elements on stock MPI" reported huge mpi
}

each_mpi cases
finish
