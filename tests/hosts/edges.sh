#!/bin/bash
# Gathers, scatters, scans, all-to-alls, neighbourhood calls and users' ops between namespace hosts.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"

# served "HOST-NUMBER..." SOURCE ARG...
served() {
    need_hosts
    set -o pipefail
    placed "$1" "$(mpi_program "$2" -ldl)" "${@:3}" 2>&1 | tee output
    ran_only '.*(alltoall|gather|scatter|scan).*' shm+mpi
}

errors() {
    served '1 1 2 2 3' hosts/post.c every_rank_gets_the_error
    says '^pgshim\[4\]: allreduce failed: rank 0: .*start a message between hosts'
    says '^pgshim\[4\]: alltoallv failed: rank 1: '
}

other_rooms() {
    served '1 2 1' mpi/edges.c other_rooms
    says 'rank 1 calls MPI_Alltoallv and sends a block of 120 bytes, but rank 0 calls MPI_Alltoallv with room for 4$'
}

user_ops() {
    served '1 1 2' mpi/property.c 9 150 4000 world user allreduce reduce scan exscan reduce_scatter
    checked_by shm+mpi
}

many_peers() {
    not_under_tsan "counts only 64 locks, and PMIx holds more"
    served "$(printf '1 %.0s' {1..34})2 2" hosts/post.c many_peers_wait_for_their_agent late_peers_hold_no_lanes
}

all_cases() {
    check "a late rank holds up only its readers" served '1 1 2 3' hosts/post.c \
        late_rank_holds_no_bystander blocks_move_during_a_local_wait a_block_is_left_behind
    check "nor does a late rank hold up its host's other senders" served '1 1 2 2' hosts/post.c \
        late_rank_holds_no_bystander
    check "with errors returned, every rank gets a failure" errors
    check "sloppy calls work" served '1 2 1' mpi/edges.c beside_an_idup short_block_in_a_derived_room \
        root_without_room_for_itself input_among_the_rooms rooms_overlap \
        parallel_edges_pair_as_in_stock halo_in_one_array
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "messages go with hosts, not ranks" served '1 2 1 3 1 2 3' hosts/post.c \
        messages_go_with_hosts large_calls_take_several_leaders some_hosts_bundle \
        no_message_goes_ahead
    check "an Alltoall's ranks differ in length" served '1 2 1 3 2' hosts/lengths.c \
        bundled_beside_straight two_straight_lengths
    check "a host's vote, and empty calls" served '1 1 1 2 2' hosts/post.c a_vote_stays_on_its_host \
        rooms_for_nothing
    check "more peers than lanes" many_peers
    check "nobody waits for a rank that it needs nothing from" served '1 2 1 3' mpi/edges.c \
        bystanders_are_not_awaited
    check "small calls run ahead" served '1 2 1' mpi/edges.c run_ahead_of_a_receive
    [ "$MPI" = ompi5 ] || check "a block may be shorter than its room, or missing" other_rooms
    check "small users' ops" user_ops
}
each_mpi all_cases
finish
