#!/bin/bash
# A communicator's first calls, and its last, however it is made and freed.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

made_unseen() {
    run 3 births same_bits_if_made_unseen
    counted 12 'reduce.*' mpi 'before set-up'
    counted 204 'reduce.*' mpi 'same bits as before set-up'
    ran_only allreduce shm
}

# ahead_at_the_cap RANKS CAP-KIB: the cap holds little more than the first buffers.
ahead_at_the_cap() {
    PGSHIM_SHM_MAX=${2}K PGSHIM_LOG=info on_shm "$1" births many_run_ahead_at_once
    says 'shared memory is full'
}

inside_finalize() {
    [ "$MPI_FAMILY" != openmpi ] || skip "Open MPI has ended when the world's callbacks run"
    on_shm 2 births same_bits_inside_finalize
    says 'the callback ran'
    counted 4 allreduce shm
}

all_cases() {
    check "the first call is served and waits for nobody" on_shm 2 births every_way_to_make_one \
        some_ranks_make_one small_calls_run_ahead
    check "callbacks run collectives inside MPI_Comm_free" on_shm 2 births collectives_inside_comm_free
    check "small calls run ahead at the cap" ahead_at_the_cap 2 712
    check "no two communicators share their lines" on_shm 2 births each_has_lines_of_its_own
    check "the world's callbacks are served inside MPI_Finalize" inside_finalize
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "a tree of two levels runs ahead, and keeps its bits" on_shm 11 births small_calls_run_ahead \
        same_bits_for_life
    check "it runs ahead at the cap too" ahead_at_the_cap 11 900
    PGSHIM_TIMEOUT=100 check "the hang guard makes no first call wait" on_shm 3 births every_way_to_make_one
    check "one that is made unseen keeps its bits" reported made_unseen
}

each_mpi all_cases
finish
