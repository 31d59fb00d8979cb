dnl PG_CUDA: the headers of CUDA and NCCL. Both libraries are opened at run time.
AC_DEFUN([PG_CUDA], [
AS_IF([test -z "$with_cuda"], [
    for pg_dir in "$CUDA_HOME" /usr/local/cuda; do
        test -z "$with_cuda" && test -n "$pg_dir" && test -f "$pg_dir/include/cuda.h" && with_cuda=$pg_dir
    done
    test -n "$with_cuda" || unset with_cuda])
PG_OPTIONAL([cuda], [CUDA], [cuda.h], [], [], [GPU buffers], [nvidia-cuda-dev])
dnl nccl.h includes CUDA's headers.
pg_plain_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS"
test "x$with_cuda" != xno || with_nccl=no
PG_OPTIONAL([nccl], [NCCL], [nccl.h], [], [], [NCCL engine], [libnccl-dev])
CPPFLAGS=$pg_plain_CPPFLAGS
AS_IF([test $pg_have_cuda = yes], [AC_DEFINE([HAVE_GPU], [1], [Define to 1 for: any GPU runtime.])])
AM_CONDITIONAL([HAVE_GPU], [test $pg_have_cuda = yes])
])
