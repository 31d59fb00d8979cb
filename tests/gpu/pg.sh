#!/bin/bash
# pg.h on GPU memory, on the doubles of libcuda and libnccl.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"
. "$SRC/tests/pg/lib.sh"
. "$SRC/tests/gpu/lib.sh"

GROUPS_TEST=$BUILD/tests/gpu/groups
BENCH=("$BUILD/pg-bench" --memory cuda -c all -s "8,64K" --rounds 1 --batch 1ms --csv)

# ranks RANKS GPUS BACKEND ENGINE
ranks() {
    use_doubles "$2"
    job "$1" "$GROUPS_TEST" "$3" "$4"
    says "done as 1 of $1"
}

# In small chunks, so that an all-to-all is staged and relayed piece by piece.
two_levels() {
    spread "1 2 1" PGSHIM_GPU_CHUNK=16K "$BUILD/tests/gpu/groups" gloo cuda-staged
    collect
    all_succeeded
}

between_hosts() {
    use_doubles 2
    among 2 two_levels
}

one_process() {
    use_doubles 4
    "${LIMIT[@]}" "$GROUPS_TEST" local >output
    says "done as 4 of 4"
}

# fault BACKEND FAULT
fault() {
    use_doubles 3
    new_port
    start_ranks 3 "$GROUPS_TEST" "$1" fault "$2"
    collect
    ended 0 0 2
    says "allreduce failed: .*rank 1" out.2
}

# bench RANKS COMMAND...
bench() {
    use_doubles 3
    new_port
    "${LIMIT[@]}" "${@:2}" >output
    says "^65536,.*,reduce_scatter,double,sum,$1,nccl,nccl$"
}

bench_under_mpi() {
    bench 2 "$MPIRUN" -n 2 "${BENCH[@]}" --coordinator mpi
}

unavailable() {
    use_doubles 0
    fails "$BUILD/pg-bench" -n 1 -b nccl
    says "the nccl backend is not available: no GPU is visible"
    FAKE_GPUS=1 PGSHIM_NCCL_LIBRARY=absent.so fails "$BUILD/pg-bench" -n 1 -b nccl
    says "the nccl backend is not available: cannot open NCCL"
}

check "nccl backend, a GPU for each rank" ranks 3 4 nccl nccl
check "nccl backend, 3 ranks on 2 GPUs" ranks 3 2 nccl cuda-ipc
check "nccl backend, one GPU" ranks 2 1 nccl cuda-ipc
check "auto backend" ranks 2 2 auto nccl
check "gloo backend" ranks 2 2 gloo cuda-staged
PGSHIM_ENGINE=tcp check "gloo backend, over tcp" ranks 3 2 gloo cuda-staged
check "gloo backend, on two levels" between_hosts
check "one process on 4 GPUs" one_process
check "a peer dies inside NCCL" fault nccl nccl-die
check "a peer cannot stage" fault gloo copy
check "pg-bench, local coordinator" bench 3 "${BENCH[@]}" --coordinator local --in-place
check "pg-bench, bootstrap coordinator" bench 2 "${BENCH[@]}" -n 2
check "pg-bench, socket coordinator" bench 2 "${BENCH[@]}" -n 2 --coordinator socket
each_mpi check "pg-bench, mpi coordinator" bench_under_mpi
check "no GPU, or no NCCL" unavailable
finish
