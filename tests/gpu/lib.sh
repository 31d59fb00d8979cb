# shellcheck shell=bash
# Source after tests/lib.sh.

need_doubles() {
    grep -q "define HAVE_NCCL" "$BUILD/config.h" || skip "configure found no cuda.h or no nccl.h"
}

# use_doubles GPUS: from here on, programs see that many fake GPUs on each host.
use_doubles() {
    need_doubles
    unset CUDA_VISIBLE_DEVICES NCCL_HOSTID
    export FAKE_GPUS=$1 PGSHIM_GPU=on
    export LSAN_OPTIONS=${LSAN_OPTIONS:+$LSAN_OPTIONS:}suppressions=$SRC/tests/gpu/leaks.supp:print_suppressions=0
    export LD_LIBRARY_PATH=$BUILD/tests/gpu/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# gpu_program SOURCE [FLAG...]: mpi_program, with CUDA's headers and pgshim's own way to load the driver.
gpu_program() {
    local flags
    read -ra flags < <(sed -n 's/^CUDA_CPPFLAGS = *//p' "$BUILD/Makefile")
    mpi_program "gpu/$1" "${@:2}" "${flags[@]}" "$BUILD/.libs/libengines.a" -ldl ${PGTEST_SANITIZE:+"$PGTEST_SANITIZE"}
}
