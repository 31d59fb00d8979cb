#!/bin/bash
# OP_AVG gives the mean wherever the type can hold it.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/pg/lib.sh"
. "$SRC/tests/gpu/lib.sh"

# on_host RANKS ENGINE [VARIABLE=VALUE...]
on_host() {
    job "$1" "${@:3}" "$PROGRAMS/means" gloo "$2"
    says "rank $(($1 - 1)) has the means"
}

on_mpi() {
    new_port
    stock -n 2 env "$@" "$(pg_mpi_program means)" mpi mpi >output
    says "rank 1 has the means"
}

# on_gpus RANKS GPUS ARG...
on_gpus() {
    use_doubles "$2"
    job "$1" "$BUILD/tests/gpu/means" "${@:3}"
    says "rank $(($1 - 1)) has the means"
}

check "one rank" on_host 1 shm
check "shared memory" on_host 5 shm
check "TCP" on_host 3 tcp PGSHIM_ENGINE=tcp
check "in rank order" on_host 3 shm PGSHIM_REPRODUCIBLE=1
each_mpi check "the mpi backend without threads" on_mpi THREADS=single
check "a GPU for each rank" on_gpus 3 3 nccl nccl
check "ranks that share a GPU" on_gpus 2 1 auto cuda-ipc
check "GPU buffers on gloo" on_gpus 2 2 gloo shm
check "one process on 3 GPUs" on_gpus 1 3 local
finish
