#!/bin/bash
# Communicators, datatypes and processes that come and go.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

thousands_of_communicators() {
    not_on_intel "aborts here without pgshim too"
    PGSHIM_SHM_MAX=8M run 2 lifetime thousands_of_communicators
    (($(calls allreduce shm) >= 4 * 600)) || fail "too few were set up: $(counts)"
    ran allreduce mpi 'shared-memory cap reached'
    ran_only barrier shm
}

inside_finalize() {
    on_shm 2 lifetime collectives_inside_finalize
    (($(grep -c 'the callback ran' output) == 2)) || fail "both callbacks should have run"
    counted 12 allreduce shm
    counted 4 bcast shm
}

# Parents and children each write a report.
spawned() {
    local report
    not_on_intel "crashes here without pgshim too, on its shm fabric"
    PGSHIM_REPORT=$PWD/%p.json run 2 lifetime spawn_and_merge
    ! grep -q 'cannot spawn' output || skip "this MPI cannot spawn"
    for report in [0-9]*.json; do
        [ "$(jq .ranks "$report")" != 2 ] || mv "$report" report.json
    done
    counted 18 '.*' mpi 'reaches outside MPI_COMM_WORLD'
    counted 18 '.*' shm
}

# A sanitizer has a thread and handlers of its own, so the stock run gets it too.
no_footprint() {
    passes stock -n 2 env LD_PRELOAD="${PGTEST_PRELOAD:-}" "$(mpi_program mpi/lifetime.c)" print_footprint
    grep threads output >expected
    on_shm 2 lifetime print_footprint
    grep threads output | diff expected -
}

all_cases() {
    check "freed handles are reused" on_shm 2 lifetime communicator_handles_are_reused \
        datatype_handles_are_reused
    check "a duplicate outlives its parent" on_shm 2 lifetime duplicate_outlives_parent
    check "freeing waits for nobody" on_shm 2 lifetime freeing_waits_for_nobody
    check "2,000 live communicators under ulimit -n 1024" reported thousands_of_communicators
    check "100,000 communicators of one call each" on_shm 2 lifetime hundred_thousand_cycles
    check "callbacks run collectives inside MPI_Finalize" inside_finalize
    check "fork and system between collectives" on_shm 2 lifetime fork_and_system
    check "spawned and merged communicators" spawned
    check "a timer interrupts system calls" on_shm 2 lifetime interrupted_by_a_timer
    check "no thread, descriptor or signal handler is added" no_footprint
}

each_mpi all_cases
finish
