#!/bin/bash
# Ranks that disagree on a call get the right data or an error, with no guard on.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
. "$SRC/tests/hosts/lib.sh"

# job RANKS|"HOST-NUMBER..." CASE...
job() {
    local program
    program=$(mpi_program mpi/disagree.c)
    if [[ $1 == *' '* ]]; then
        need_hosts
        passes placed "$1" "$program" "${@:2}"
    else
        passes shimmed -n "$1" "$program" "${@:2}"
    fi
}

# rooms ENGINE JOB-ARG...
rooms() {
    job "${@:2}"
    ran_only 'bcast|allgather|allgatherv' "$1"
    says 'rank [0-9]+ calls MPI_Bcast with [0-9]+ bytes, root ., but rank [0-9]+ calls MPI_Bcast with [0-9]+'
    says 'rank [0-9]+ calls MPI_Allgatherv and sends a block of [0-9]+ bytes, but rank [0-9]+ calls MPI_Allg'
}

unmatched_last_call() {
    job 2 other_rooms unmatched_last_call
    says 'calls MPI_Alltoall and sends a block'
}

with_a_table() {
    printf 'pgshim-routes 1\n* * * 1K * stock\n' >table
    PGSHIM_ROUTES=$PWD/table job 3 larger_rooms_for_a_table
    counted 12 '.*' shm
    counted 12 '.*' mpi 'route table'
}

# mistakes RANKS|"HOST-NUMBER...": the messages are the engines', so they have run.
mistakes() {
    local sum='MPI_Allreduce with 8 bytes of double, MPI_SUM' odd=', but rank [0-9]+ calls'
    job "$1" mistakes
    says "rank [0-9]+ calls MPI_Allreduce with 160 bytes of double, MPI_SUM$odd MPI_Allreduce with 16 bytes"
    says "with 640000 bytes of double, MPI_SUM$odd $sum"
    says "$sum$odd MPI_Allreduce with 8 bytes of int64"
    says "$sum$odd MPI_Allreduce with 8 bytes of double, MPI_MAX"
    says "$sum$odd MPI_Barrier"
    says "$odd MPI_Reduce_scatter .*in blocks of other sizes"
    says "MPI_Bcast with 8 bytes, root 0$odd MPI_Reduce with"
    says "MPI_Bcast with 8 bytes, root 0$odd MPI_Bcast with 0 bytes"
    says "root 0$odd MPI_Bcast with 8 bytes, root [1-9]0?"
    says "root [1-9]0?$odd MPI_Bcast with 8 bytes, root 0"
}

one_rank_has_its_own_op() {
    fails shimmed -n 2 "$(mpi_program mpi/disagree.c)" own_op_on_one_rank
    says 'rank 0 calls MPI_Allreduce with 8 bytes .*rank 1 calls MPI_Allreduce with 8 bytes, a user-defined op'
    fails shimmed -n 2 "$(mpi_program mpi/disagree.c)" own_op_on_the_root
    says 'rank 0 calls MPI_Reduce with 8 bytes, a user-defined op.*rank 1 calls MPI_Reduce with 8 bytes'
}

one_host_stays_with_stock() {
    need_hosts
    fails placed '1 1 2' "$(mpi_program mpi/disagree.c)" own_op_on_one_rank
    says 'calls MPI_Allreduce with 8 bytes .*rank 2 calls MPI_Allreduce with 8 bytes, a user-defined op'
}

hosts_wait_for_each_other() {
    need_hosts
    fails placed '1 1 2' "$(mpi_program mpi/disagree.c)" no_root_in_the_world
    says 'calls MPI_Bcast with 8 bytes, root 2, but rank 2 calls MPI_Bcast with 8 bytes, root 0'
}

uncommitted_type() {
    job 2 uncommitted_on_one_rank
    ran_only 'allgatherv?' shm
}

all_cases() {
    check "other rooms, 2 ranks" rooms shm 2 other_rooms
    check "other rooms, and a last call that nobody matches" unmatched_last_call
    check "mistakes, 2 ranks" mistakes 2
    check "one rank has an op of its own" one_rank_has_its_own_op
    check "mistakes, two hosts" mistakes '1 1 2'
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "one host's call stays with stock MPI" one_host_stays_with_stock
    check "two hosts wait for each other on the world" hosts_wait_for_each_other
    check "a receive type that one rank has not committed" uncommitted_type
    check "other rooms, 5 ranks" rooms shm 5 other_rooms
    PGSHIM_SINGLE_COPY_MIN=4K check "other rooms, with single copy" rooms shm 3 other_rooms
    PGSHIM_GPU=on PGSHIM_GPU_MIN=600 check "other rooms, beside a GPU" rooms shm 3 other_rooms
    PGSHIM_ENGINE=tcp check "other rooms, on tcp" rooms tcp 5 other_rooms
    PG_CHUNK_BYTES=16K check "other rooms, three hosts" \
        rooms shm+mpi '1 2 1 3 2' other_rooms
    check "other rooms, on both sides of a route table's limit" reported with_a_table
    check "mistakes, 11 ranks" mistakes 11
    PGSHIM_ENGINE=tcp check "mistakes, on tcp" mistakes 4
}

each_mpi all_cases
finish
