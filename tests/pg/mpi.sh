#!/bin/bash
# libpg in programs that have an MPI, and under its launcher.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/pg/lib.sh"

conformance() {
    program=$(pg_mpi_program coordinator)
    stock -n 2 "$program" mpi 2
}

results() { # RANKS BACKEND ENGINE [VARIABLE=VALUE...]
    grep -q "define HAVE_FFI" "$BUILD/config.h" || skip "built without libffi"
    program=$(pg_mpi_program collectives)
    new_port
    stock -n "$1" env "${@:4}" "$program" "$2" "$3" 60000 | tee output
    ((PIPESTATUS[0] == 0))
    says "rank 1 of $1: $2, $3"
}

misfits() { # RANKS
    new_port
    stock -n "$1" "$(pg_mpi_program misfits)" mpi mpi
}

mpi_error() {
    new_port
    stock -n 1 "$(pg_mpi_program mpi_error)"
}

launcher_variables() {
    new_port
    stock -n 2 "$PROGRAMS/lifetime" join >output
    says "rank 1 of 2"
}

bench() { # ROW FLAG...
    new_port
    stock -n 2 "$BUILD/pg-bench" --csv -s 64 -c all --rounds 1 --batch 1ms "${@:2}" >output
    says "$1"
}

cases() {
    # MPICH spins, and takes long with more ranks than cores.
    local ranks=2
    [ "$MPI_FAMILY" != openmpi ] || ranks=3
    check "conformance: mpi" conformance
    check "the mpi backend" results $ranks mpi mpi
    check "the mpi backend without threads" results 2 mpi mpi THREADS=single
    check "blocks that do not fit" misfits $ranks
    check "an error of MPI's leaves no buffer behind" mpi_error
    check "gloo under the mpi coordinator" results 2 gloo shm COORD=mpi THREADS=single
    check "a program without MPI takes the launcher's variables" launcher_variables
    check "pg-bench on mpi under the bootstrap coordinator" bench "^64,.*,2,mpi,mpi$" -b mpi --coordinator bootstrap
}
each_mpi cases

finish
