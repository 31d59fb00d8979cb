#!/bin/bash
# Which way a call on GPU memory goes, on the doubles of libcuda and libnccl.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"
. "$SRC/tests/gpu/lib.sh"

SLOPPY=(calls_in_two_orders a_late_rank_holds_up_only_its_readers host_senders_run_ahead)

# routes RANKS GPUS ENGINE CASE...
routes() {
    on_doubles routes.c "$@"
}

aware() {
    TEST_AWARE=1 FAKE_READABLE=1 routes "$@"
}

edges() {
    routes "$@" start full_from_the_first_call any_edges more_room_in_a_gather
    ran gatherv "$3"
    ran alltoallv "$3"
}

two_hosts() {
    need_hosts
    use_doubles "$2"
    placed "$1" env FAKE_GPUS="$2" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$(gpu_program routes.c)" \
        "${@:3}"
    ran scatterv "$3"
}

without_nccl() {
    PGSHIM_NCCL_LIBRARY=absent.so reported aware 3 3 - start left_to_mpi
    ran alltoall mpi "MPI takes GPU buffers itself"
}

# survives RANKS GPUS ENGINE CASE FAULT MESSAGE
survives() {
    TEST_FAULT=$5 routes "$1" "$2" "$3" start "$4"
    says "stages its GPU buffers.*$6"
}

suite() {
    check "calls with edges, a GPU for each rank" edges 3 3 nccl
    check "an aware MPI gets what no GPU route takes" without_nccl
    check "small gathers and scatters still run ahead there" aware 3 3 nccl start \
        device_senders_run_ahead full_from_the_first_call full_alltoallv "${SLOPPY[@]}"
    # The rest does not depend on the MPI.
    [ "$MPI" = "${MPI_LIST%%:*}" ] || return 0
    check "calls with edges, one GPU" edges 2 1 cuda-ipc
    check "calls with edges, 5 ranks on 2 GPUs" routes 5 2 cuda-ipc start any_edges
    check "calls with edges, 2 hosts" two_hosts "1 2 1" 1 cuda-ipc start full_from_the_first_call any_edges
    check "calls with edges, 2 hosts with no engine" two_hosts "1 2" 1 nccl start any_edges
    check "no new waits, with or without CUDA" routes 3 3 - "${SLOPPY[@]}" start \
        "${SLOPPY[@]}" senders_run_ahead_after_managed
    PGSHIM_ENGINE=tcp check "an engine that has no calls with edges" routes 2 2 - host_senders_run_ahead \
        start full_from_the_first_call any_edges
    PGSHIM_ENGINE=nccl check "also if NCCL was asked for" aware 3 3 - start full_from_the_first_call \
        host_senders_run_ahead
    check "an aware MPI gets sparse calls and requests" aware 3 3 - start sparse_left_to_mpi \
        requests_follow_the_first_rank
    check "NCCL fails to connect for a new kind of call" survives 3 3 nccl new_kinds_fail 1:nccl-connect \
        "rank 1: NCCL cannot go on"
    check "also where ranks share GPUs" survives 3 2 cuda-ipc new_kinds_fail 1:nccl-connect "rank 1: NCCL"
    PGSHIM_NCCL_TIMEOUT=0.3 check "NCCL never launches" survives 2 2 - a_known_kind_fails 1:nccl-stall \
        "has not connected in 0.3 s"
    check "NCCL fails in a call that is not in place" survives 2 2 nccl a_known_kind_fails 1:nccl-run \
        "rank 1: NCCL cannot go on"
    TEST_IN_PLACE=1 check "NCCL refuses a call in place" survives 2 2 nccl a_known_kind_fails '*:nccl-refuse' \
        "NCCL cannot start"
    PGSHIM_IPC_MAX=8M check "a leader holds little freed memory" routes 2 1 cuda-ipc start freed_memory_returns
}

each_mpi suite
finish
