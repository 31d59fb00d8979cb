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

huge() {
    [ -n "${PGTEST_HUGE:-}" ] || skip "set PGTEST_HUGE=1"
    PGSHIM_ENGINE=$1 PGTEST_TIMEOUT=600 shimmed -n 2 "$(large)" huge huge_blocks
    ran_only '.*' "$1"
}

cases() {
    check "large-count forms run on shm" reported large_on_shm
    check "large-count forms run on stock MPI, also one that lacks them" reported large_on_stock
    check "more than 2^31 elements on shm" reported huge shm
    check "more than 2^31 elements on stock MPI" reported huge mpi
}

each_mpi cases
finish
