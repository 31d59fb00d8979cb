#!/bin/bash
# An MPI that we do not know.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"

# MPICH 5's libmpi_abi has its version banner, but other handles.
standard_abi() {
    local library
    library=$(ldd "$(mpi_program profilers/profiled.c)" | grep -o '/.*/libmpi\.so\.12') || :
    [ -e "${library%/*}/libmpi_abi.so.1" ] || skip "this MPI has no libmpi_abi"
    not_on_intel "comes without the headers of its libmpi_abi"
    "$MPICC" -mpi-abi -D_GNU_SOURCE -iquote "$SRC" -o app "$SRC/tests/fortran/mixed.c"
    shimmed -n 2 ./app >output 2>&1 || fail "$(cat output)"
    warned_once 'libmpi_abi.* is an MPI that pgshim does not know'
}

cases() {
    check "the standard ABI passes through, with a warning" reported standard_abi
}

each_mpi cases
finish
