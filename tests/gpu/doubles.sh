#!/bin/bash
# The GPU routes under MPI, on the doubles of libcuda and libnccl.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"
. "$SRC/tests/gpu/lib.sh"

ROUTES=(every_collective some_in_place memory_kinds without_a_current_context)
STAGING=(small_calls mixed_with_host what_nccl_lacks derived_types pairs_with_holes fresh_communicator
    intercommunicator bcast_from_a_shorter_root more_room_on_one_rank)
ALWAYS_STAGED=(staged_collectives users_ops separate_blocks)

# cases RANKS GPUS ENGINE CASE...
cases() {
    on_doubles cases.c "$@"
}

own_gpus() {
    PGSHIM_GPU_CHUNK=4K cases 3 4 nccl start "${ROUTES[@]}" "${STAGING[@]}" "${ALWAYS_STAGED[@]}" \
        every_reduction alone reset
    ran alltoall nccl
    ran allreduce cuda-staged
}

one_gpu() {
    TEST_SMALL_ENGINE=cuda-ipc cases 3 1 cuda-ipc start "${ROUTES[@]}" "${STAGING[@]}" every_reduction \
        two_communicators alone reset
}

shared_gpus() {
    cases "$1" "$2" cuda-ipc start "${ROUTES[@]}" small_calls
    ran alltoall cuda-ipc
    test -d nccl-*
}

all_see_device_0() {
    TEST_VISIBLE=1 cases 2 1 nccl late_start every_collective
}

between_votes() {
    cases 3 1 cuda-ipc host_calls start mixed_with_host derived_types
    cases 2 2 nccl host_calls start huge_call
    PGSHIM_GPU_CHUNK=4K cases 2 2 - scattered_beside_devices
}

host_ids_split_a_gpu() {
    TEST_HOSTIDS=2 PGSHIM_IPC_MAX=0 cases 3 1 cuda-ipc start every_collective
    test -d nccl-*
}

two_hosts() {
    need_hosts
    use_doubles 4
    placed "$1" env FAKE_GPUS=4 LD_LIBRARY_PATH="$LD_LIBRARY_PATH" "$(gpu_program cases.c)" nccl start "${@:2}" \
        >output 2>&1 || job_failed
    ran alltoall nccl
}

forced() {
    PGSHIM_ENGINE=nccl TEST_SMALL_ENGINE=nccl cases 2 2 nccl start small_calls alone threads
}

forced_without() {
    use_doubles 2
    export PGSHIM_ENGINE=nccl
    PGSHIM_GPU=off fails shimmed -n 2 "$(gpu_program cases.c)" nccl start
    says "PGSHIM_ENGINE=nccl, but no rank sees a GPU"
    PGSHIM_NCCL_LIBRARY=absent.so fails shimmed -n 2 "$(gpu_program cases.c)" nccl start every_collective
    says "cannot open NCCL: absent.so.*PGSHIM_NCCL_LIBRARY"
}

stock_is_staged() {
    PGSHIM_ENGINE=mpi cases 2 2 cuda-staged start every_collective "${ALWAYS_STAGED[@]}"
}

# requests_are_staged CASE...
requests_are_staged() {
    cases 2 2 cuda-staged start every_collective some_in_place memory_kinds mixed_with_host \
        derived_types staged_collectives users_ops "$@"
    ran 'ialltoall|alltoall_init' cuda-staged
}

without_nccl() {
    PGSHIM_NCCL_LIBRARY=absent.so PGSHIM_GPU_CHUNK=1100 cases 3 4 cuda-staged start "${ROUTES[@]}"
    ! grep pgshim output || fail "spoke unasked"
}

without_shm() {
    PGSHIM_SHM_MAX=0 cases 3 2 cuda-ipc start every_collective derived_types
}

# survives GPUS FAULT MESSAGE
survives() {
    PGSHIM_LOG=info TEST_FAULT=$2 cases 2 "$1" - start fault_is_survived
    says "$3"
}

fails_on_all_ranks() {
    TEST_FAULT=1:nccl-run cases 3 4 nccl start every_collective fault_is_an_error
    says '\[0\]: allreduce failed: rank 1: NCCL cannot go on: planted fault'
}

# The input is intact here, so without the setting the call would be staged.
forced_fails() {
    PGSHIM_ENGINE=nccl TEST_FAULT=1:nccl-connect cases 2 2 nccl start small_calls fault_is_an_error
    says '\[0\]: allreduce failed: rank 1: NCCL cannot go on: planted fault'
}

# stops FAULT MESSAGE
stops() {
    use_doubles 2
    TEST_FAULT=$1 fails shimmed -n 2 "$(gpu_program cases.c)" - start fault_in_staging
    says "pgshim\[1\]: $2"
    ! grep "the call returned" output || fail "it went on"
}

benchmark() {
    use_doubles 2
    shimmed -n 2 "$BUILD/pgshim-bench.$MPI" --memory cuda -c all -s 8,64K --rounds 1 --batch 1ms >output
    says "stock is not CUDA-aware"
    says "^alltoall +64.* nccl$"
    says "every result was right"
}

guards() {
    PGSHIM_VERIFY=1 cases 2 2 cuda-staged start every_collective derived_types mixed_with_host "${ALWAYS_STAGED[@]}"
    ran_only alltoall 'cuda-staged|shm'
    PGSHIM_REPRODUCIBLE=1 cases 2 2 cuda-staged start every_reduction staged_collectives users_ops
}

host_program() {
    use_doubles 1
    export PGSHIM_GPU_MIN=1K
    shimmed -n 3 "$(mpi_program mpi/property.c)" 5 1000 100000 >output
    checked_by shm
    mv output without_report
    reported shimmed -n 3 "$(mpi_program mpi/property.c)" 5 1000 100000 >output
    checked_by shm
    diff without_report output
}

suite() {
    check "each rank has its own GPU" own_gpus
    check "ranks share one GPU" one_gpu
    check "PGSHIM_ENGINE=mpi stages for an MPI without CUDA" stock_is_staged
    check "messages land in a call on GPU buffers" cases 2 2 nccl start messages_land
    # The rest does not depend on the MPI.
    [ "$MPI" = "${MPI_LIST%%:*}" ] || return 0
    check "8 ranks on 4 GPUs" shared_gpus 8 4
    check "3 ranks on 2 GPUs" shared_gpus 3 2
    check "every rank sees device 0, and starts CUDA late" all_see_device_0
    check "GPU buffers turn up between votes" between_votes
    check "NCCL_HOSTID splits a GPU, and large allocations are not lent" host_ids_split_a_gpu
    check "2 hosts of 4 GPUs" two_hosts "1 1 2 2 1 2 1 2" every_collective mixed_with_host \
        bcast_from_a_shorter_root
    check "2 hosts of 1 rank, with no engine for host buffers" two_hosts "1 2" every_collective derived_types \
        mixed_with_host "${ALWAYS_STAGED[@]}"
    check "PGSHIM_ENGINE=nccl, and two threads" forced
    check "PGSHIM_ENGINE=nccl without a GPU, or without NCCL" forced_without
    check "pgshim-bench --memory cuda" benchmark
    check "the guards stage" guards
    check "non-blocking calls are staged" reported as_requests nonblocking requests_are_staged separate_blocks
    check "so are persistent ones" reported as_requests persistent requests_are_staged separate_blocks
    PGSHIM_ENGINE=mpi check "and those of stock MPI" reported as_requests nonblocking requests_are_staged
    PGSHIM_ENGINE=mpi check "also if they are persistent" reported as_requests persistent requests_are_staged
    check "a program that never touches CUDA" host_program
    check "no NCCL" without_nccl
    check "no shared memory" without_shm
    check "out of GPU memory" survives 2 1:alloc "cannot allocate GPU memory: out of memory"
    check "IPC refused" survives 1 0:ipc "cannot map another rank's GPU buffer"
    check "a kernel that does not compile" survives 1 0:kernel "cannot compile a reduction"
    check "NCCL fails to start on one rank" survives 2 1:nccl-init "stages its GPU buffers.*rank 1: NCCL cannot make"
    check "NCCL starts, but cannot connect" survives 2 1:nccl-connect "stages its GPU buffers.*rank 1: NCCL cannot go on"
    check "NCCL connects, but moves nothing" survives 2 1:nccl-run "stages its GPU buffers.*rank 1: NCCL cannot go on"
    PGSHIM_NCCL_TIMEOUT=0.3 check "NCCL never starts" survives 2 1:nccl-hang "has not connected in 0.3 s"
    check "NCCL fails on one rank in a call" fails_on_all_ranks
    TEST_SMALL_ENGINE=nccl check "under PGSHIM_ENGINE=nccl that is an error, and the job goes on" forced_fails
    check "one rank has no memory to stage" stops 1:pin "cannot make a stream.*out of memory"
    check "one rank cannot copy to stage" stops 1:copy "cannot copy a GPU buffer"
}

kernels_compile() {
    command -v ptxas >/dev/null || skip "needs CUDA's ptxas"
    need_doubles
    "$BUILD/tests/gpu/kernels" print . >output
    says "^70 kernels"
    # Each type, and each op.
    for file in ./*-[4-8].ptx ./{0,7,8,9,10}-[0-3].ptx; do ptxas -O0 -arch=sm_80 -o /dev/null "$file"; done
}

each_mpi suite
check "the kernels' PTX compiles" kernels_compile
finish
