dnl PG_GPU_PREFIX(name, HEADER, FOLDER...): without --with-name, takes the first folder with the header.
AC_DEFUN([PG_GPU_PREFIX], [
AS_IF([test -z "$with_$1"], [
    for pg_dir in $3; do
        test -z "$with_$1" && test -n "$pg_dir" && test -f "$pg_dir/include/$2" && with_$1=$pg_dir
    done
    test -n "$with_$1" || unset with_$1])
])

dnl PG_GPU: the headers of CUDA and HIP. Their libraries, NCCL and RCCL are opened at run time.
AC_DEFUN([PG_GPU], [
pg_plain_CPPFLAGS=$CPPFLAGS
PG_GPU_PREFIX([cuda], [cuda.h], ["$CUDA_HOME" /usr/local/cuda])
PG_OPTIONAL([cuda], [CUDA], [cuda.h], [], [], [NVIDIA GPUs and NCCL], [nvidia-cuda-dev])

PG_GPU_PREFIX([hip], [hip/hip_runtime_api.h], ["$ROCM_PATH" /opt/rocm])
CPPFLAGS="$pg_plain_CPPFLAGS -D__HIP_PLATFORM_AMD__"
PG_OPTIONAL([hip], [HIP], [hip/hip_runtime_api.h], [], [], [AMD GPUs and RCCL], [libamdhip64-dev])
HIP_CPPFLAGS="$HIP_CPPFLAGS -D__HIP_PLATFORM_AMD__"

dnl nccl.h includes CUDA's headers.
CPPFLAGS="$pg_plain_CPPFLAGS $CUDA_CPPFLAGS"
test "x$with_cuda" != xno || with_nccl=no
PG_OPTIONAL([nccl], [NCCL], [nccl.h], [], [], [tests against nccl.h], [libnccl-dev])
CPPFLAGS=$pg_plain_CPPFLAGS

AS_IF([test $pg_have_cuda$pg_have_hip != nono],
    [AC_DEFINE([HAVE_GPU], [1], [Define to 1 for: GPUs of any vendor.])])
AM_CONDITIONAL([HAVE_GPU], [test $pg_have_cuda$pg_have_hip != nono])
])
