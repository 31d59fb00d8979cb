#!/bin/bash
# Between hosts, calls go to stock MPI where it proves faster. rigged.c decides who is.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"
unset PGSHIM_MEASURE

# rigged SLOW CASE...
rigged() {
    need_hosts
    set -o pipefail
    PGTEST_PRELOAD="$(rigged_preload) ${PGTEST_PRELOAD:-}" PGSHIM_HANDSHAKE_TIMEOUT=0 \
        placed '1 1 2' env PGTEST_SLOW="$1" "$(mpi_program hosts/races.c -ldl)" "${@:2}" 2>&1 | tee output
}

# all_end_on ENGINE: each of the fifteen lines of small_then_large.
all_end_on() {
    (($(grep -c "^\(small\|large\).*: $1$" output) == 15)) || fail "not all calls end on $1"
}

stock_is_faster() {
    PGSHIM_LOG=info rigged 'small large' small_then_large these_never_race
    all_end_on mpi
    says 'measured bcast on 3 ranks: pgshim [0-9.]+ us, stock MPI [0-9.]+ us; takes stock MPI$'
    says 'measured allreduce of up to 256 KiB on 3 ranks: .* takes stock MPI$'
    ran allgather mpi 'measured against stock MPI'
    jq -e '[.measured[] | select(.subject != "pieces" and .takes == "stock" and .stock_seconds < .pgshim_seconds)] | length == 6' report.json
    "$BUILD/pgshim" report report.json >output
    says 'measured against stock MPI'
    says '^ *allreduce +256 KiB +3 .* stock$'
}

stock_is_faster_when_large() {
    rigged 'stock large' small_then_large rooms_on_both_sides
    for name in allreduce bcast allgather alltoall; do
        says "^small $name: shm\+mpi$"
        says "^large $name: mpi$"
        says "^small again $name: shm\+mpi$"
    done
    says '^after that allgather: mpi$'
}

ours_stay() {
    rigged "$1" small_then_large
    all_end_on 'shm+mpi'
}

a_table_wins() {
    printf 'pgshim-routes 1\n* 2 * 0 * pgshim\n' >table
    PGSHIM_ROUTES=$PWD/table ours_stay 'small large'
}

# A forced engine leaves only the link to be measured.
messages_are_cut() {
    need_hosts
    PGTEST_PRELOAD="$(rigged_preload) ${PGTEST_PRELOAD:-}" PGSHIM_HANDSHAKE_TIMEOUT=0 PGSHIM_ENGINE=shm \
        PGSHIM_LOG=info placed '1 2 2 1' env PGTEST_SLOW=uncut "$(mpi_program mpi/property.c)" \
        11 200 3000000 world tame allreduce bcast allgatherv alltoall{,v} gather scatterv scan >output 2>&1
    says 'measured pieces of 1 MiB on 2 ranks: .* takes pgshim$'
    checked_by shm+mpi
}

all_cases() {
    check "stock MPI is faster at large sizes only" stock_is_faster_when_large
    # MPICH's own calls never yield, which makes these slow where ranks outnumber cores.
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "stock MPI is faster, but gets no sum that rounds" reported stock_is_faster
    check "large messages go in pieces where that is faster" messages_are_cut
    check "stock MPI is slower" ours_stay stock
    PGSHIM_ENGINE=shm check "a forced engine wins" ours_stay 'small large'
    check "a route table wins" a_table_wins
}
each_mpi all_cases
finish
