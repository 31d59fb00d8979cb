#!/bin/bash
# Gathers, scatters, scans, uneven all-to-alls, neighbourhood calls and users' ops, beyond what the
# property test can see.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

SLOPPY=(beside_an_idup short_block_in_a_derived_room root_without_room_for_itself input_among_the_rooms
    rooms_overlap)
OPS=(takes_its_buffer_whole calls_mpi on_padded_structs from_the_bottom on_a_sparse_type)

mismatches() {
    on_shm "$1" edges other_rooms short_block_with_no_room long_block_with_no_room other_calls
    says 'rank 1 calls MPI_Alltoallv and sends a block of 120 bytes, but rank 0 calls MPI_Alltoallv with room for 4$'
    says 'in an earlier MPI_Alltoallv, rank 1 has sent a block, but rank 0 had no room'
    says 'rank 1 calls MPI_Alltoallv and sends a block, but rank 0 calls MPI_Alltoallv with no room'
    says 'rank 0 calls MPI_Scan with 8 bytes .* calls MPI_Scan with 4 bytes'
    says 'rank 0 calls MPI_Gather .*root 0, but rank . calls MPI_Gather .*root [1-9]'
    says 'rank 0 calls MPI_Scatter .* but rank . calls MPI_Gather'
}

bad_arguments() {
    run 2 edges bad_arguments
    counted 8 '.*' mpi 'invalid argument'
    counted 2 alltoallv shm
}

# The cap holds little more than the first buffers, and communicators take the rest.
at_the_cap() {
    PGSHIM_SHM_MAX=620K run 5 property 21 600 600000 scatterv alltoallv gatherv scan neighbor_alltoall user
    checked_by shm
}

ahead_at_the_cap() {
    PGSHIM_SHM_MAX=712K PGSHIM_LOG=info on_shm 2 edges run_ahead_of_a_receive
    says 'shared memory is full'
}

across_a_limit() {
    printf 'pgshim-routes 1\ngather * * 1K * stock\n' >table
    PGSHIM_ROUTES=$PWD/table fails shimmed -n 3 "$(mpi_program mpi/edges.c)" uneven_gather
    says 'MPI_Gather blocks of different sizes, which lie on both sides of a limit'
}

all_cases() {
    check "small calls run ahead, and sloppy ones work" on_shm 2 edges small_calls_run_ahead \
        "${SLOPPY[@]}" parallel_edges_pair_as_in_stock halo_in_one_array
    check "ranks that disagree" mismatches 2
    check "small calls run ahead at the cap" ahead_at_the_cap
    check "ops as programs write them" on_shm 2 user_ops "${OPS[@]}" never_returns
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "nobody waits for a rank that it needs nothing from" on_shm 10 edges small_calls_run_ahead \
        bystanders_are_not_awaited "${SLOPPY[@]}" parallel_edges_pair_as_in_stock halo_in_one_array
    check "ranks that disagree, among others" mismatches 3
    check "ops on a tree of two levels" on_shm 11 user_ops "${OPS[@]}"
    PGSHIM_REPRODUCIBLE=1 check "ops under PGSHIM_REPRODUCIBLE" on_shm 3 user_ops "${OPS[@]}"
    PGSHIM_REPRODUCIBLE=1 check "small calls run ahead there too" on_shm 3 edges small_calls_run_ahead
    check "a Gather's blocks lie on both sides of a route table's limit" across_a_limit
    check "MPI refuses bad arguments" reported bad_arguments
    check "a full arena changes no result" at_the_cap
}

each_mpi all_cases
finish
