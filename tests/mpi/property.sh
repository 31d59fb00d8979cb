#!/bin/bash
# Random sequences of collectives against a serial reference, on 1 to 9 ranks and beyond.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

SEED=${PGTEST_SEED:-1}

# sequence RANKS CALLS MAX_BYTES [WORD...]
sequence() {
    run "$1" property $((SEED * 100 + $1)) "${@:2}"
    checked_by shm
}

# The same seed must give the same bits, however the bytes travel.
same_bits_again() {
    local minimum digests=()
    for minimum in 0 0 1; do
        PGSHIM_SINGLE_COPY_MIN=$minimum sequence "$1" 500 1000000 world
        digests+=("$(grep digest output)")
    done
    [[ ${digests[0]} == "${digests[1]}" && ${digests[0]} == "${digests[2]}" ]] ||
        fail "the runs differ: ${digests[*]}"
}

single_copy_from() {
    PGSHIM_SINGLE_COPY_MIN=$1 sequence "${@:2}"
}

# This also holds the report and the tally to the same count.
with_a_report() {
    sequence "$@"
    grep digest output >expected
    PGSHIM_LOG=info reported sequence "$@"
    says 'uses shm'
    grep digest output | diff expected -
}

tcp_in_short_pieces() {
    cc -D_GNU_SOURCE -shared -fPIC -o short_io.so "$SRC/tests/mpi/short_io.c" -ldl
    PGSHIM_ENGINE=tcp PGSHIM_TCP_INTERFACE=lo PGTEST_PRELOAD="${PGTEST_PRELOAD:-} $PWD/short_io.so" \
        run 2 property "$SEED" 200 2000 world nine
    checked_by tcp
}

# Some calls go to stock MPI, and some of the others' data travels through it.
requests_at_the_cap() {
    local comms=()
    # MPICH 4.0's own Ineighbor_alltoallw goes wrong on directed graphs.
    [ "$MPI_FAMILY" = openmpi ] || comms=(world)
    PGSHIM_SHM_MAX=812K run 2 property "$SEED" 1500 600000 requests tame "${comms[@]}"
    says "^checked $(calls '.*' '.*') calls"
    ran 'i.*' shm
}

all_cases() {
    local ranks comms
    check "1 rank" sequence 1 1000 100000
    check "2 ranks" sequence 2 6000 2200000
    check "2 ranks, many small calls" sequence 2 60000 300
    for ranks in 3 4 5 6 7 8 9; do
        # MPICH spins, and takes seconds to make communicators when ranks outnumber cores.
        comms=()
        [[ $MPI_FAMILY == openmpi || $ranks == 3 ]] || comms=(world)
        check "$ranks ranks" sequence "$ranks" 1000 2200000 "${comms[@]}"
    done
    check "3 ranks, many small calls" sequence 3 15000 300 world
    check "3 ranks, single copy at every size" single_copy_from 1 3 1500 300000 world
    check "2 ranks, no single copy" single_copy_from 0 2 1500 4500000
    check "3 ranks, with and without a report" with_a_report 3 1000 300000 world
    check "2 ranks on tcp, in short pieces" tcp_in_short_pieces
    check "2 ranks, with requests" sequence 2 3000 2200000 requests
    check "3 ranks, with requests" sequence 3 1500 300000 requests
    check "requests at the cap" requests_at_the_cap
    if [ "$MPI_FAMILY" = openmpi ]; then
        check "1 rank, with requests" sequence 1 500 100000 requests
        check "8 ranks, with requests" sequence 8 1000 600000 requests
        check "11 ranks, with requests, with and without a report" with_a_report 11 500 20000 requests
        check "19 ranks" sequence 19 600 3000000
        check "a rerun gives the same bits, with and without single copy" same_bits_again 5
    fi
}

each_mpi all_cases
finish
