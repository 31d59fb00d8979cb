# shellcheck shell=bash
# Building Fortran programs and shared libraries for the tests. Source after tests/lib.sh.

NINE=(allreduce bcast barrier reduce_scatter reduce_scatter_block allgather reduce allgatherv alltoall)

# mpifort ARG...: this MPI's Fortran compiler, with the leniency that mpif.h needs.
mpifort() {
    local wrapper=${MPICC##*/}
    "${MPICC%/*}/${wrapper/mpicc/mpifort}" -w -fallow-argument-mismatch -ffree-line-length-none "$@"
}

# fortran_object BINDING [NAME]: compiles collectives.F90 or NAME.F90, if stale, into `object`.
fortran_object() {
    local source=$SRC/tests/legacy/${2:-collectives}.F90
    object=$BUILD/tests/out/$MPI/legacy/${2:-collectives}-$1.o
    [ ! "$object" -nt "$source" ] || return 0
    case $1 in
    MPIFH) echo "include 'mpif.h'; end" | tr ';' '\n' ;;
    USE_MPI) echo 'use mpi; end' ;;
    USE_F08) echo 'use mpi_f08; end' ;;
    esac >probe.f90
    mpifort -c probe.f90 || skip "no working Fortran compiler for this binding"
    mkdir -p "${object%/*}"
    mpifort -c -fPIC "-D$1" -o "$object.$$" "$source"
    mv "$object.$$" "$object"
}

# c_library NAME SOURCE [FLAG...]: builds tests/legacy/SOURCE as ./NAME with this MPI.
c_library() {
    "$MPICC" -shared -fPIC -D_GNU_SOURCE -iquote "$SRC" -o "$1" "$SRC/tests/legacy/$2" "${@:3}"
}

# each_ran_only ENGINE CALLS: the report has that many calls of each of the nine, all on the engine.
each_ran_only() {
    local name
    ran_only '.*' "$1"
    for name in "${NINE[@]}"; do
        (($(calls "$name" "$1") == $2)) || fail "not $2 calls of $name in: $(cat report.json)"
    done
}

# warned_once REGEX: ./output has one line from pgshim, and it matches.
warned_once() {
    (($(grep -c '^pgshim' output) == 1)) || fail "not one warning in: $(cat output)"
    says "^pgshim.*$1"
}
