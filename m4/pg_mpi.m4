dnl PG_MPI: finds MPIs. The first headers of each ABI give OMPI_CPPFLAGS or MPICH_CPPFLAGS. Each MPI
dnl that has a compiler wrapper and a launcher joins MPI_LIST as NAME:FAMILY:MPICC:MPIRUN, for the
dnl tests and the benchmark.
AC_DEFUN([PG_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--with-mpi=PREFIX@<:@,PREFIX...@:>@],
    [the MPIs to serve; may be repeated (default: those whose mpicc is on PATH)])])

# Prints the ABI of the mpi.h that the given flags find.
pg_mpi_family() {
    printf '%s\n' '@%:@include <mpi.h>' '@%:@if defined OPEN_MPI' 'family=openmpi' \
        '@%:@elif defined MPICH_NUMVERSION && !defined MPI_ABI_VERSION' 'family=mpich' '@%:@endif' |
        $CC $CPPFLAGS $[]1 -E -x c - 2>&AS_MESSAGE_LOG_FD | sed -n 's/^family=//p'
}

# Takes preprocessor flags, and the compiler wrapper that gave them, if one did.
pg_mpi_add() {
    pg_family=$(pg_mpi_family "$[]1")
    test -n "$pg_family" || return 1
    case " $pg_mpi_seen " in *" <$[]1> "*) return 0 ;; esac
    pg_mpi_seen="$pg_mpi_seen <$[]1>"
    case $pg_family in
    openmpi) test -n "$pg_have_ompi" || pg_have_ompi=${2:-headers} OMPI_CPPFLAGS=${OMPI_CPPFLAGS:-$[]1} ;;
    mpich) test -n "$pg_have_mpich" || pg_have_mpich=${2:-headers} MPICH_CPPFLAGS=${MPICH_CPPFLAGS:-$[]1} ;;
    esac
    pg_mpirun=$(echo "$[]2" | sed 's/mpicc\(@<:@^\/@:>@*\)$/mpirun\1/')
    test -x "$pg_mpirun" || return 0
    pg_name=$pg_family
    while echo " $MPI_LIST" | grep " $pg_name:" >/dev/null; do pg_name=$pg_name+; done
    MPI_LIST="${MPI_LIST:+$MPI_LIST }$pg_name:$pg_family:$[]2:$pg_mpirun"
}

pg_mpi_add_wrapper() {
    test -x "$[]1" || return 1
    pg_flags=
    for pg_word in $("$[]1" -show 2>&AS_MESSAGE_LOG_FD | tr -d '"'); do
        case $pg_word in -I*) pg_flags="$pg_flags -isystem ${pg_word@%:@-I}" ;; esac
    done
    pg_mpi_add "$pg_flags" "$[]1"
}

pg_prefixes=
eval "set x $ac_configure_args"
for pg_arg; do
    case $pg_arg in --with-mpi=*)
        pg_prefixes="$pg_prefixes $(echo "${pg_arg@%:@*=}" | tr ',:' '  ')" ;;
    esac
done
pg_wrappers="mpicc mpicc.openmpi mpicc.mpich"
AS_IF([test -z "$pg_prefixes" || test "x$with_mpi" = xyes], [
    for pg_wrapper in $pg_wrappers; do pg_mpi_add_wrapper "$(command -v $pg_wrapper)"; done
    test -n "$pg_mpi_seen" || pg_mpi_add ""
], [
    for pg_prefix in $pg_prefixes; do
        pg_found=no
        for pg_wrapper in $pg_wrappers; do
            pg_mpi_add_wrapper "$pg_prefix/bin/$pg_wrapper" && pg_found=yes
        done
        for pg_dir in "$pg_prefix/include" "$pg_prefix"; do
            test $pg_found = no && test -f "$pg_dir/mpi.h" && pg_mpi_add "-isystem $pg_dir" && pg_found=yes
        done
        test $pg_found = yes ||
            AC_MSG_ERROR([$pg_prefix holds no bin/mpicc or include/mpi.h of Open MPI or the MPICH family])
    done
])
test -n "$pg_mpi_seen" ||
    AC_MSG_ERROR([no mpi.h found; load an MPI module, install libopenmpi-dev or libmpich-dev, or give --with-mpi=PREFIX])

AS_IF([test -n "$pg_have_ompi"], [AC_DEFINE([HAVE_OMPI], [1], [Define to 1 to serve Open MPI.])])
AS_IF([test -n "$pg_have_mpich"], [AC_DEFINE([HAVE_MPICH], [1], [Define to 1 to serve the MPICH family.])])
AM_CONDITIONAL([HAVE_OMPI], [test -n "$pg_have_ompi"])
AM_CONDITIONAL([HAVE_MPICH], [test -n "$pg_have_mpich"])
AM_CONDITIONAL([HAVE_MPIRUN], [test -n "$MPI_LIST"])
AC_SUBST([OMPI_CPPFLAGS])
AC_SUBST([MPICH_CPPFLAGS])
AC_SUBST([MPI_LIST])
PG_SUMMARY([Open MPI], [${pg_have_ompi:+yes, from }${pg_have_ompi:-no: add its prefix to --with-mpi}])
PG_SUMMARY([MPICH family], [${pg_have_mpich:+yes, from }${pg_have_mpich:-no: add its prefix to --with-mpi}])
])
