#!/bin/bash
# Arguments and arithmetic at their edges.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

EDGES=(integer_limits logical_ops_give_0_or_1 ties_take_the_lowest_index subnormals_stay_exact
    same_bits_on_every_rank complex_products_are_not_fused no_exception_from_unused_lanes)

fenced() {
    PGSHIM_SINGLE_COPY_MIN=$2 on_shm "$1" buffers read_only_beside_unmapped_pages pairs_with_holes
}

more_than_2_gib() {
    (($(awk '/^MemAvailable/ { print $2 }' /proc/meminfo) > 8000000)) || skip "needs 8 GB of free memory"
    PGSHIM_SINGLE_COPY_MIN=$1 reported on_shm 2 buffers more_than_2_gib
    jq -e 'all(.calls[]; .bytes / .calls > 2147483648)' report.json
}

all_cases() {
    local ranks many=3
    [ "$MPI_FAMILY" != openmpi ] || many=10
    for ranks in 2 $many; do
        check "every op on every type, $ranks ranks" on_shm "$ranks" arithmetic every_type_and_op
        check "values at the edges, $ranks ranks" on_shm "$ranks" arithmetic "${EDGES[@]}"
    done
    check "fewer elements than ranks" on_shm $many buffers fewer_elements_than_ranks
    check "read-only buffers, unmapped neighbours and holes, 2 ranks" fenced 2 ''
    check "the same on 3 ranks, with single copy at every size" fenced 3 1
    if [ "$MPI_FAMILY" = openmpi ]; then
        check "more than 2 GiB" more_than_2_gib ''
    else
        check "more than 2 GiB, without single copy" more_than_2_gib 0
    fi
}

each_mpi all_cases
finish
