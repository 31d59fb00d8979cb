#!/bin/bash
# Buffers whose data lies in several allocations, on the doubles of libcuda and libnccl.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/gpu/lib.sh"

FEW=(reductions undecoded_types displaced_blocks thin_column one_among_many)
ANYWHERE=(moves "${FEW[@]}")
OURS=("${ANYWHERE[@]}" transposition far_reductions)

# spans RANKS HOST-ENGINE CASE...
spans() {
    on_doubles spans.c "$1" 2 "$2" start "${@:3}"
}

# MPICH 4.0 copies the root's own block of a Gather when it makes the request, and not at its start.
stock_persistent() {
    [ "$MPI_FAMILY" != mpich ] || ANYWHERE=("${FEW[@]}")
    as_requests persistent spans 2 mpi "${ANYWHERE[@]}"
}

stock_cannot_reduce() {
    use_doubles 2
    [ "$(cat /proc/sys/vm/overcommit_memory)" != 1 ] || skip "this system grants any allocation"
    PGSHIM_ENGINE=mpi fails shimmed -n 2 "$(gpu_program spans.c)" mpi start far_reductions
    grep -Eq "allreduce: its datatype spans allocations that lie [0-9]+ bytes apart" output || job_failed
}

cannot_decode() {
    use_doubles 2
    fails shimmed -n 2 "$(gpu_program spans.c)" shm start buried_pieces
    says "cannot find the pieces of a datatype that spans allocations"
}

suite() {
    check "blocking calls" spans 3 shm "${OURS[@]}" on_the_host intercommunicator many_requests restarts
    check "non-blocking calls" as_requests nonblocking spans 2 shm "${OURS[@]}" intercommunicator
    check "persistent calls" as_requests persistent spans 2 shm "${OURS[@]}"
    PGSHIM_ENGINE=mpi check "stock's blocking calls" spans 4 mpi "${ANYWHERE[@]}" many_requests restarts
    PGSHIM_ENGINE=mpi check "stock's non-blocking calls" as_requests nonblocking spans 2 mpi "${ANYWHERE[@]}"
    PGSHIM_ENGINE=mpi check "stock's persistent calls" stock_persistent
    PGSHIM_VERIFY=1 PGSHIM_REPRODUCIBLE=1 check "the guards" spans 2 shm "${OURS[@]}"
    check "a reduction that is too wide for stock MPI" stock_cannot_reduce
    check "pieces that are too deep in their type to be found" cannot_decode
}

each_mpi suite
finish
