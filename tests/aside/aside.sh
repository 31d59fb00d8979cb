#!/bin/bash
# Where pgshim cannot be right, all ranks stand aside, rank 0 warns once, and the report says why.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"
# shellcheck source=tests/fortran/lib.sh
. "$SRC/tests/fortran/lib.sh"

GPU='MPI takes GPU memory that pgshim cannot'

program() {
    mpi_program aside/aside.c -ldl
}

# aside REASON MPIRUN-ARG...: the job passes, and both the warning and the report give the reason.
aside() {
    reported passes shimmed "${@:2}"
    warned_once "$1"
    [ "$(jq -r .unserved report.json)" = "$1" ] || fail "no reason in: $(cat report.json)"
    (($(calls '.*' mpi "$1") == $(calls '.*' '.*')))
}

# The same, after a run with the report off.
aside_twice() {
    passes shimmed "${@:2}"
    warned_once "$1"
    aside "$@"
}

# Only the second rank has the trait, and no guard may touch the buffers.
other_gpu() {
    c_library plain.so aside/pretend.c -ldl
    c_library aware.so aside/pretend.c "$1" -ldl
    PGSHIM_VERIFY=1 "${2:-aside}" "$GPU" \
        -n 1 env "LD_PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD:}$SHIM:$PWD/plain.so" "$(program)" device : \
        -n 1 env "LD_PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD:}$SHIM:$PWD/aware.so" "$(program)" device
    counted 80 allreduce mpi
}

nvidia_out_of_reach() {
    [ ! -e /dev/nvidiactl ] || skip "this machine has a GPU that pgshim may serve"
    other_gpu "$1"
}

gpu_switch() {
    [[ $1 != I_MPI* ]] || not_on_intel "crashes with that switch and no GPU"
    aside "$GPU" -n 2 env "$1" "$(program)"
}

no_gpu_buffers() {
    MPICH_GPU_SUPPORT_ENABLED=1 PGSHIM_GPU=off passes shimmed -n 2 "$(program)"
    ran allreduce shm
    MPICH_GPU_SUPPORT_ENABLED=0 I_MPI_OFFLOAD=0 passes shimmed -n 2 "$(program)"
    ran allreduce shm
    says_nothing_of pgshim
}

fault_tolerance() {
    "$MPIRUN" --version | grep -Eq 'Open MPI\) [5-9]' || skip "fault tolerance came with Open MPI 5"
    # With a dead rank, stock Open MPI 5.0 now and then hangs in the fence of MPI_Finalize.
    export OMPI_MCA_async_mpi_finalize=1
    aside_twice 'fault tolerance is on' --with-ft ulfm -n 3 "$(program)" "$1"
    (($(grep -c "goes on with $2 ranks" output) == $2))
    ran allreduce mpi
}

mpich_fault_tolerance() {
    MPIR_CVAR_ENABLE_FT=1 aside 'fault tolerance is on' -n 2 "$(program)"
}

# layer COMPILER FLAG...
layer() {
    "$1" -shared -fPIC -D_GNU_SOURCE -DLAYER -o layer.so "$SRC/tests/aside/layer.c" "${@:2}" -ldl
    "${CC:-cc}" -o app "$SRC/tests/aside/layer.c" ./layer.so
    aside_twice 'a layer with its own handles is above the MPI' -n 2 ./app
    (($(grep -o 'the layer ran' output | wc -l) == 2))
    [ ! -x "$BUILD/pgshim" ] || "$BUILD/pgshim" report report.json | grep 'a layer with its own'
}

layer_that_opens() {
    c_library real.so callers/parallel.c
    layer "${CC:-cc}" '-DOPENS="./real.so"'
}

wide_fortran() {
    fortran_object MPIFH
    mpifort -o app "$object"
    c_library wide.so aside/pretend.c -DWIDE_INTEGERS -ldl
    SHIM=$SHIM:$PWD/wide.so aside_twice '8-byte Fortran integers' \
        -n 1 "$(mpi_program fortran/mixed.c)" : -n 1 ./app mixed
}

wide_fortran_later() {
    fortran_object MPIFH
    mpifort -shared -o app.so "$object"
    c_library wide.so aside/pretend.c -DWIDE_INTEGERS -ldl
    SHIM=$SHIM:$PWD/wide.so PGSHIM_ENGINE=shm passes shimmed -n 2 "$(program)" wide ./app.so
    counted 2 allgatherv shm
}

# preload_orders FLAG...: of tool.c.
preload_orders() {
    local first=${PGTEST_PRELOAD:+$PGTEST_PRELOAD:}
    c_library tool.so profilers/tool.c "$@" -ldl
    aside_twice 'preload order differs between ranks' \
        -n 1 env "LD_PRELOAD=$first$SHIM:$PWD/tool.so" "$(program)" : \
        -n 1 env "LD_PRELOAD=$first$PWD/tool.so:$SHIM" "$(program)"
    (($(grep -c 'the tool saw .* 40 Allreduce' output) == 2))
}

# The tool wraps the C name only, so the rank in Fortran would come to us alone.
tool_of_one_language() {
    fortran_object MPIFH
    mpifort -o app "$object"
    c_library tool.so profilers/tool.c -DEVERYTHING
    SHIM=$PWD/tool.so:$SHIM PGSHIM_ENGINE=shm passes shimmed \
        -n 1 "$(mpi_program fortran/mixed.c)" : -n 1 ./app mixed
    counted 2 bcast shm
    counted 0 allreduce shm
}

by_handle() {
    c_library real.so callers/parallel.c
    "${CC:-cc}" -o app -x c - -ldl <<'END'
#include <dlfcn.h>
#define CALL(name) ((int (*)(void *, void *))dlsym(dlopen("./real.so", RTLD_NOW), name))(0, 0)
int main(void) { return CALL("MPI_Init") || CALL("MPI_Finalize"); }
END
    reported passes shimmed -n 2 ./app
    warned_once "there is no report.*library's own handle"
    passes shimmed -n 2 ./app
    says_nothing_of pgshim
}

cases() {
    if [ "$MPI_FAMILY" = mpich ]; then
        check "an MPI that takes Intel's GPUs" other_gpu -DVENDOR=1 aside_twice
        check "an MPI that takes AMD's GPUs" other_gpu -DQUERY=MPIX_Query_hip_support
        check "an MPI that takes NVIDIA's GPUs, where we do not" nvidia_out_of_reach -DVENDOR=0
        check "Cray's switch for GPUs" gpu_switch MPICH_GPU_SUPPORT_ENABLED=1
        check "Intel's switch for GPUs" gpu_switch I_MPI_OFFLOAD=2
        check "a job without GPU buffers is served" no_gpu_buffers
        check "fault tolerance" mpich_fault_tolerance
    else
        check "an MPI that takes AMD's GPUs" other_gpu -DQUERY=MPIX_Query_rocm_support aside_twice
        check "fault tolerance: a rank dies" fault_tolerance kill 2
        check "fault tolerance: a communicator is revoked" fault_tolerance revoke 3
        check "8-byte Fortran beside a rank in C" wide_fortran
        check "8-byte Fortran that is loaded after MPI_Init is served" reported wide_fortran_later
        check "a tool before us that wraps one language" reported tool_of_one_language
    fi
    check "a layer that opens the MPI" layer_that_opens
    check "a layer that is linked to the MPI" layer "$MPICC"
    check "preload orders differ" preload_orders -DEVERYTHING
    check "preload orders differ, and the tool looks PMPI up" preload_orders -DEVERYTHING -DLOOKS_UP
    check "a report of a job that calls MPI by its handle" by_handle
}

each_mpi cases
finish
