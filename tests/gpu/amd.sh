#!/bin/bash
# The rccl and hip-staged routes, on the doubles of libamdhip64 and librccl.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/pg/lib.sh"
. "$SRC/tests/gpu/lib.sh"

export TEST_ROCM=6 TEST_SMALL_ENGINE=rccl
BENCH=(--memory hip -c all -s "8,64K" --rounds 1 --batch 1ms)

# run RANKS GPUS PROGRAM ARG...
run() {
    PGSHIM_ENGINE=rccl on_doubles "$3" "$1" "$2" "${@:4}"
}

# stops MESSAGE
stops() {
    use_doubles 2
    PGSHIM_ENGINE=rccl fails shimmed -n 2 env PGSHIM_GPU="${GPU:-on}" "$(gpu_program cases.c)" \
        rccl start every_collective
    says "$1"
}

own_gpus() {
    PGSHIM_GPU_CHUNK=4K run 3 4 cases.c rccl late_start every_collective some_in_place memory_kinds \
        without_a_current_context small_calls mixed_with_host what_nccl_lacks derived_types \
        staged_collectives separate_blocks every_reduction alone reset
    ran alltoall rccl
    ran gatherv hip-staged
    run 3 3 routes.c rccl start any_edges more_room_in_a_gather
}

# No GPU of this ROCm has a UUID, and only its soname leads to the runtime.
rocm_5() {
    local folder=$BUILD/tests/gpu/rocm5/.libs

    need_doubles
    FAKE_GPUS=2 PGSHIM_GPU=on PGSHIM_ENGINE=rccl PGSHIM_NCCL_LIBRARY=$folder/librccl.so.1 \
        PGTEST_PRELOAD="${PGTEST_PRELOAD:-} $folder/libamdhip64.so.5" \
        shimmed -n 2 "$(gpu_program cases.c)" rccl start every_collective memory_kinds derived_types
    ran alltoall rccl
}

shared_gpus() {
    run 3 2 cases.c hip-staged start every_collective
    ran_only alltoall hip-staged
    [ -z "$(compgen -G 'nccl-*')" ] || fail "RCCL was started"
}

requests() {
    run 2 2 cases.c hip-staged start every_collective derived_types
    ran_only ialltoall hip-staged
}

# with_aware_mpi COMMAND...: beside an AMD GPU, with an MPI that says that it takes its memory.
with_aware_mpi() {
    use_doubles 2
    unset PGSHIM_GPU
    echo 'int MPIX_Query_rocm_support(void) { return 1; }' |
        "${CC:-cc}" -shared -fPIC -D_GNU_SOURCE -o amd.so "$SRC/tests/mpi/pretend_amd.c" -x c - -ldl
    PGTEST_PRELOAD="${PGTEST_PRELOAD:-} $PWD/amd.so" reported "$@"
}

only_by_name() {
    with_aware_mpi shimmed -n 2 "$(gpu_program cases.c)" - start host_calls 2>output
    says "every call goes to stock MPI.*PGSHIM_ENGINE=rccl"
    ran_only allreduce mpi "MPI takes GPU memory that pgshim cannot"
    PGSHIM_ENGINE=rccl with_aware_mpi shimmed -n 2 "$(gpu_program cases.c)" rccl start every_collective
    ran_only alltoall rccl
}

fails_on_all_ranks() {
    TEST_FAULT=1:nccl-run run 2 2 cases.c rccl start every_collective fault_is_an_error
    says '\[0\]: allreduce failed: rank 1: RCCL cannot go on: planted fault'
}

benchmark() {
    use_doubles 2
    PGSHIM_ENGINE=rccl shimmed -n 2 "$BUILD/pgshim-bench.$MPI" "${BENCH[@]}" >output
    says "stock is not HIP-aware"
    says "^alltoall +64.* rccl$"
    says "every result was right"
    fails shimmed -n 1 "$BUILD/pgshim-bench.$MPI" "${BENCH[@]}"
    says "hip goes with PGSHIM_ENGINE=rccl"
}

suite() {
    check "each rank has its own GPU" own_gpus
    # The rest does not depend on the MPI.
    [ "$MPI" = "${MPI_LIST%%:*}" ] || return 0
    TEST_ROCM=5 check "ROCm 5" rocm_5
    TEST_ROCM=7 check "ROCm 7, and the program's last error" run 2 2 hip_cases.c start leaves_no_error \
        keeps_an_error memory_from_hsa
    TEST_VISIBLE=1 check "every rank sees device 0, from two threads" run 2 1 cases.c rccl start threads
    check "ranks that share a GPU are staged" shared_gpus
    check "non-blocking calls are staged" reported as_requests nonblocking requests
    check "under auto the job stays with its MPI" only_by_name
    check "RCCL fails on one rank in a call" fails_on_all_ranks
    GPU=off check "no GPU" stops "PGSHIM_ENGINE=rccl, but no rank sees a GPU \(/dev/kfd\)"
    PGSHIM_NCCL_LIBRARY=$BUILD/tests/gpu/rocm5/.libs/librccl.so.1 check "the RCCL of another ROCm" \
        stops "librccl.so.1 is for another version of HIP"
    check "pgshim-bench --memory hip" benchmark
}

# ranks RANKS GPUS PROGRAM ARG...
ranks() {
    use_doubles "$2"
    job "$1" "$BUILD/tests/gpu/$3" "${@:4}"
    says "done as|has the means"
}

pg_bench() {
    use_doubles 2
    new_port
    "${LIMIT[@]}" "$BUILD/pg-bench" "${BENCH[@]}" --csv -n 2 >output
    says "^65536,.*,reduce_scatter,double,sum,2,rccl,rccl$"
    fails "$BUILD/pg-bench" "${BENCH[@]}" -n 1 -b gloo
    says "hip goes with -b rccl"
}

unavailable() {
    use_doubles 0
    fails "$BUILD/pg-bench" -n 1 -b rccl
    says "the rccl backend is not available: HIP finds no GPU"
    export FAKE_GPUS=1
    PGSHIM_NCCL_LIBRARY=absent.so fails "$BUILD/pg-bench" -n 1 -b rccl
    says "the rccl backend is not available: cannot open RCCL"
    FAKE_FAULT=nccl-old fails "$BUILD/pg-bench" -n 1 -b rccl
    says "RCCL is too old.*use ROCm 5.5's or later"
}

info() {
    [ -x "$BUILD/pgshim" ] || skip "configure found no Jansson"
    use_doubles 2
    "$BUILD/pgshim" info >output
    says "AMD GPU 1 +Fake GPU 1 of ROCm 6, .* at 0000:01:00.0"
    says "RCCL +2.14.0"
}

# The kit's own script, with this build's programs and the first MPI.
kit() {
    [[ $MPI == "${MPI_LIST%%:*}" && $MPI_FAMILY != mpich ]] || skip "the kit has Open MPI"
    [ ! -e /dev/nvidiactl ] || skip "the kit would take this machine's NVIDIA GPU"
    not_sanitized "needs a preload of its own"
    use_doubles 2
    mkdir -p kit/{bin,lib}
    ln -s "$(gpu_program cases.c)" "$BUILD"/tests/gpu/{groups,kernels} kit/bin
    ln -s "$SHIM" kit/lib
    cp "$SRC/tests/gpu/real" kit/run
    new_port
    TEST_ROCM='' PATH=$(dirname "$(command -v "$MPIRUN")"):$PATH kit/run tests 'guards|pg.h, rccl, 2 GPUs' | tee output
    says "^ok - the guards"
    says "^ok - pg.h, rccl, 2 GPUs"
    says "^0 failed"
}

declarations() {
    local flags
    grep -q "define HAVE_NCCL " "$BUILD/config.h" || skip "configure found no nccl.h"
    read -ra flags < <(sed -n 's/^\(CUDA\|NCCL\)_CPPFLAGS = *//p' "$BUILD/Makefile" | xargs)
    "${CC:-cc}" -iquote "$SRC" -o ours "$SRC/tests/gpu/abi.c"
    "${CC:-cc}" -iquote "$SRC" "${flags[@]}" -include nccl.h -o theirs "$SRC/tests/gpu/abi.c"
    ./ours >output
    says "^ncclBfloat16 9"
    ./theirs | diff output -
}

each_mpi suite
check "rccl backend, a GPU for each rank" ranks 3 4 groups rccl rccl
check "rccl backend, one GPU" ranks 2 1 groups rccl hip-staged
TEST_ROCM=5 check "rccl backend, one process on 3 GPUs" ranks 1 3 groups local
PGSHIM_ENGINE=rccl check "gloo backend under PGSHIM_ENGINE=rccl" ranks 2 2 groups gloo hip-staged
check "OP_AVG without kernels" ranks 2 2 means rccl rccl
check "OP_AVG, one process on 2 GPUs" ranks 1 2 means local
check "pg-bench --memory hip" pg_bench
check "no GPU, no RCCL, or an old one" unavailable
check "pgshim info" info
each_mpi check "the GPU kit's script" kit
check "our declarations of NCCL are nccl.h's" declarations
finish
