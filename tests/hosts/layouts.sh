#!/bin/bash
# Collectives between namespace hosts, under mpirun.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"

OURS=(allreduce reduce reduce_scatter{,_block} bcast allgather{,v} barrier {,ex}scan alltoall{,v,w}
    {gather,scatter}{,v})

# run "HOST-NUMBER..." SOURCE ARG...
run() {
    need_hosts
    placed "$1" "$(mpi_program "$2")" "${@:3}" >output
}

two_levels() {
    run "$1" mpi/property.c "${@:2}" world "${OURS[@]}"
    checked_by shm+mpi
}

tiny_chunks() {
    PG_CHUNK_BYTES=24 PG_INFLIGHT=1 two_levels "$@"
}

# Splits lie on one host, on two levels, or one rank a host.
communicators() {
    run '1 2 1 2 2' mpi/property.c 19 500 20000 tame
    ran allreduce shm+mpi
    ran '.*reduce.*' shm
    ran alltoall shm+mpi
    ran 'neighbor.*' shm+mpi
    ran gatherv shm
    ran '.*reduce.*' mpi 'user-defined op'
}

same_bits_again() {
    two_levels '1 2 2 1' 5 100 100000
    mv output first
    two_levels '1 2 2 1' 5 100 100000
    diff first output
}

one_rank_a_host() {
    run '1 2 3' mpi/property.c 6 30 1000 world tame
    checked_by mpi
    ran_only '.*' mpi 'one rank a host and no RDMA device'
    PGSHIM_ENGINE=shm fails placed '1 2' "$(mpi_program mpi/property.c)" 6 10 1000 world
    says 'PGSHIM_ENGINE=shm, but no two'
}

forced_tcp() {
    PGSHIM_ENGINE=tcp run '1 2 1' mpi/property.c 7 100 1000000 world nine
    checked_by tcp
}

# Only the last rank, which does not lead, has no room.
one_host_without_memory() {
    need_hosts
    # shellcheck disable=SC2016 # the rank expands these
    placed '1 1 2 2' sh -c '[ "${PMI_RANK:-$PMIX_RANK}" != 3 ] || export PGSHIM_SHM_MAX=0
        exec "$@"' - "$(mpi_program mpi/property.c)" 8 30 1000 world tame >output
    ran_only '.*' mpi 'shared-memory cap reached'
}

# Its ranks have not met in the call that made it.
late_duplicate() {
    run '1 2 1' mpi/births.c same_bits_after_idup collectives_inside_comm_free
    ran allreduce shm+mpi
    ran reduce mpi 'same bits as before set-up'
}

progress() {
    run '1 2 1' mpi/progress.c pending_irecv wildcards_match_nothing_of_ours small_bcast_does_not_wait \
        barrier_holds
    ran bcast shm+mpi
    (($(calls 'barrier|bcast' mpi) == 0))
}

lifetimes() {
    run '1 2 1' mpi/lifetime.c communicator_handles_are_reused freeing_waits_for_nobody
    ran allreduce shm+mpi
    run '1 2 1' mpi/births.c small_calls_run_ahead some_ranks_make_one same_bits_for_life
    ran_only 'bcast|reduce' shm+mpi
    run '1 2 1' mpi/threads.c at_once
    ran allreduce shm+mpi
}

petsc() {
    need_hosts
    need_petsc
    placed '1 1 2 2' "${PETSC[@]}" >output
    says "$PETSC_ANSWER"
    (($(calls allreduce shm+mpi) > 10000 && $(calls '.*' mpi) == 0)) || fail "$(counts)"
}

command_checks_routes() {
    need_hosts
    on_hosts 2 "$BUILD/pgshim" check -c allreduce,alltoallv -s 8 --rounds 1 -- "$MPIRUN" -H host1:2,host2:1 >output
    says '^defaults +right'
    says "^the MPI's link +right; shm\+mpi at [0-9.]+x of stock MPI"
    says '^every rank on TCP +right; tcp at'
    says '^alltoallv,.*,shm\+mpi,' pgshim-check.txt
    says '^Verbs devices' pgshim-check.txt
    fails "$BUILD/pgshim" check -c barrier --rounds 1 -- false
    says '^defaults +FAILED: exited with status 1'
    fails "$BUILD/pgshim" check -c barrier --rounds 1 -- true
    says '^defaults +FAILED: printed no results'
    ! grep TCP output || fail "it went on to other routes"
}

all_cases() {
    check "two hosts of two ranks, up to several rounds" two_levels '1 1 2 2' 1 200 6000000
    check "uneven, interleaved hosts" two_levels '1 2 3 2 1' 2 200 300000
    check "one rank a host stays with stock MPI" reported one_rank_a_host
    check "other messages keep moving, and a small Bcast's root does not wait" progress
    check "communicators come and go, also in threads" lifetimes
    check "PETSc gives its stock answer" reported petsc
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "chunks of 24 bytes" tiny_chunks '2 1 1 2 1' 3 100 3000
    check "duplicates and splits" reported communicators
    check "MPI_Comm_idup, and callbacks inside MPI_Comm_free" reported late_duplicate
    check "a rerun gets the same bits" same_bits_again
    check "a forced tcp engine" forced_tcp
    check "all hosts fall back together" reported one_host_without_memory
    check "pgshim check" command_checks_routes
}
each_mpi all_cases
finish
