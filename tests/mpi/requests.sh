#!/bin/bash
# Non-blocking and persistent collectives, beyond what the property test can see.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/hosts/lib.sh
. "$SRC/tests/hosts/lib.sh"

ORDERS=(start_never_waits communicators_in_any_order persistent_in_any_order held_rank_stalls_nobody
    hundreds_pending senders_run_ahead nbx waiting_drives_mpi)
USES=(mixed_in_every_ending statuses_leave_requests nothing_ends_early through_fortran_handles
    handles_are_reused freed_while_pending parallel_edges_pair_as_in_stock same_bits_as_blocking)
HABITS=(input_changes_after_start request_is_overwritten barrier_stands_for_wait status_stands_for_test
    root_is_thousands_ahead barrier_delivers_messages wait_is_looked_up lists_change_between_calls
    small_requests_stay_small type_dies_with_its_request)
TOO_LARGE='too large to leave at the start'

# both_forms RANKS NAME CASE...
both_forms() {
    on_shm "$@"
    ran 'i.*' shm
    ran '.*_init' shm
}

over_the_limit() {
    run "$1" starts held_over_the_limit large_user_op
    counted $((2 * $1)) ibcast mpi "$TOO_LARGE"
    # A user's op has a limit of its own, on more than 2 ranks.
    counted $((2 * $1 + ($1 > 2) * $1)) iallreduce mpi "$TOO_LARGE"
    counted $((($1 > 2) * $1)) allreduce_init mpi "$TOO_LARGE"
    counted "$(calls '.*' mpi "$TOO_LARGE")" '.*' mpi
    ran 'ialltoallv|iscatterv' shm
}

at_the_cap() {
    PGSHIM_SHM_MAX=812K run "$1" starts hundreds_pending held_rank_stalls_nobody
    ran 'i.*' shm
    ran '.*_init' shm
}

each_start_counts() {
    local name
    on_shm 2 requests each_four_times
    for name in "${ALL_COLLECTIVES[@]}"; do
        counted 2 "i$name" shm
        counted 6 "${name}_init" shm
    done
    counted $((8 * ${#ALL_COLLECTIVES[@]})) '.*' shm
}

left_to_mpi() {
    local name
    run 2 requests left_to_mpi
    for name in iallreduce allreduce_init; do
        counted 2 $name mpi 'empty call'
        counted 2 $name mpi intercommunicator
        counted 2 $name shm
    done
    counted 2 iallreduce mpi 'invalid argument'
}

# by_setting SETTING REASON
by_setting() {
    export "${1?}"
    run 2 requests through_fortran_handles
    counted 6 iallreduce mpi "$2"
    counted 6 allreduce_init mpi "$2"
}

stock_runs_are_counted() {
    PGSHIM_ENGINE=mpi run 2 requests each_run_ends_once
    counted 400 allreduce_init mpi
}

between_hosts() {
    need_hosts
    placed '1 1 2' "$(mpi_program mpi/requests.c)" through_fortran_handles
    counted 9 iallreduce mpi 'not done between hosts'
    counted 9 allreduce_init mpi 'not done between hosts'
}

# A call with a huge room goes to stock MPI if that rank comes first.
errors() {
    run 2 requests other_rooms mismatches
    ran 'i.*' shm
    ran '.*_init' shm
    counted "$(calls '.*' mpi "$TOO_LARGE")" '.*' mpi
    says 'ranks disagree'
}

# Only without the report do calls use an earlier one's plan, and only with it are they counted.
habits() {
    run 2 habits "${HABITS[@]}"
    reported both_forms 2 habits "${HABITS[@]}"
}

all_cases() {
    check "no start waits, and nobody stalls a peer" both_forms 2 starts "${ORDERS[@]}"
    check "requests are ordinary ones" both_forms 2 requests "${USES[@]}" left_at_finalize
    check "what programs do beyond the standard" habits
    check "threads" both_forms 2 starts threads_hand_over threads_with_own_communicators
    check "other rooms, and ranks that disagree" reported errors
    check "the report counts each start" reported each_start_counts
    check "also of stock MPI's, and each still ends once" reported stock_runs_are_counted
    check "some calls stay with MPI" reported left_to_mpi
    check "so do those over the limit" reported over_the_limit 2
    check "hundreds are pending at the cap" at_the_cap 2
    check "the same bits on 3 ranks" both_forms 3 requests same_bits_as_blocking
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "no start waits, on 3 ranks" both_forms 3 starts "${ORDERS[@]}"
    check "requests are ordinary ones, on 5 ranks" both_forms 5 requests "${USES[@]}" left_at_finalize
    check "the same bits on 9 ranks" both_forms 9 requests same_bits_as_blocking
    check "calls over the limit, beside a rank that cannot see it" reported over_the_limit 3
    check "PGSHIM_ENGINE=mpi covers them" reported by_setting PGSHIM_ENGINE=mpi PGSHIM_ENGINE=mpi
    check "so does PGSHIM_COLLECTIVES" reported by_setting PGSHIM_COLLECTIVES=bcast 'not in PGSHIM_COLLECTIVES'
    check "between hosts they stay with MPI" reported between_hosts
}

each_mpi all_cases
finish
