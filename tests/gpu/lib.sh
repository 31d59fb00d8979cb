# shellcheck shell=bash
# Source after tests/lib.sh.

# Those of CUDA, or with TEST_ROCM=5, 6 or 7 those of that ROCm.
need_doubles() {
    local runtime=CUDA
    [ -z "${TEST_ROCM:-}" ] || runtime=HIP
    grep -q "define HAVE_$runtime " "$BUILD/config.h" || skip "configure found no headers of $runtime"
}

# use_doubles GPUS: from here on, programs see that many fake GPUs on each host.
use_doubles() {
    need_doubles
    unset CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES NCCL_HOSTID
    export FAKE_GPUS=$1 PGSHIM_GPU=on
    export LSAN_OPTIONS=${LSAN_OPTIONS:+$LSAN_OPTIONS:}suppressions=$SRC/tests/gpu/leaks.supp:print_suppressions=0
    export LD_LIBRARY_PATH=$BUILD/tests/gpu/${TEST_ROCM:+rocm$TEST_ROCM/}.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# gpu_program SOURCE: mpi_program, with the vendors' headers and pgshim's own way to load a runtime.
gpu_program() {
    local flags
    read -ra flags < <(sed -n 's/^\(CUDA\|HIP\)_CPPFLAGS = *//p' "$BUILD/Makefile" | xargs)
    mpi_program "gpu/$1" -rdynamic -include "$BUILD/config.h" "${flags[@]}" "$BUILD/.libs/libengines.a" -ldl \
        ${PGTEST_SANITIZE:+"$PGTEST_SANITIZE"}
}

# For a job that has failed, and left its words in ./output.
job_failed() {
    ! grep -q 'no address space' output || not_under_tsan "leaves no range that spans heap and mappings"
    fail "$(cat output)"
}

# on_doubles SOURCE RANKS GPUS ARG... CASE: the program itself checks each call's route.
on_doubles() {
    use_doubles "$3"
    shimmed -n "$2" "$(gpu_program "$1")" "${@:4}" >output 2>&1 || job_failed
    says "done: ${*: -1}"
}
