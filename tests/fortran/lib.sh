# shellcheck shell=bash
# Building Fortran programs for the tests. Source after tests/lib.sh.

# mpifort ARG...: this MPI's Fortran compiler, with the leniency that mpif.h needs.
mpifort() {
    local wrapper=${MPICC##*/}
    "${MPICC%/*}/${wrapper/mpicc/mpifort}" -w -fallow-argument-mismatch -ffree-line-length-none "$@"
}

# fortran_object BINDING [NAME [FLAG...]]: compiles collectives.F90 or NAME.F90, if stale, into `object`.
fortran_object() {
    local source=$SRC/tests/fortran/${2:-collectives}.F90
    object=$BUILD/tests/out/$MPI/fortran/${2:-collectives}-$1.o
    [ ! "$object" -nt "$source" ] || return 0
    case $1 in
    MPIFH) echo "include 'mpif.h'; end" | tr ';' '\n' ;;
    USE_MPI) echo 'use mpi; end' ;;
    USE_F08) echo 'use mpi_f08; end' ;;
    esac >probe.f90
    mpifort -c probe.f90 || skip "no working Fortran compiler for this binding"
    mkdir -p "${object%/*}"
    mpifort -c -fPIC "-D$1" "-DON_${MPI_FAMILY^^}" "${@:3}" -o "$object.$$" "$source"
    mv "$object.$$" "$object"
}
