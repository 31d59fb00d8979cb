#!/bin/bash
# Fortran programs: every binding reaches our engines, once a call, and gets right results.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"
# shellcheck source=tests/fortran/lib.sh
. "$SRC/tests/fortran/lib.sh"

# The report must count just the calls that the program says it made.
counted_once() {
    local name
    while read -r name; do
        says "^$name $(calls "$name" '.*')$"
    done < <(sed -n 's/^COLLECTIVE(CORE_\([A-Z_]*\),.*/\L\1/p' "$SRC/core/collectives.def")
}

# Of all the calls of collectives.F90 on that many ranks, only those meant for stock MPI went there.
ran_on_shm() {
    counted_once
    (($(calls allreduce mpi 'empty call') == $1 && $(calls bcast mpi) == $1))
    (($(calls '.*' mpi) == 2 * $1)) || fail "too many fell back: $(counts)"
    ran '.*' shm
}

binding() {
    [ "$1" != USE_F08 ] || not_on_intel "has an mpi_f08 for Intel's compiler only"
    fortran_object "$1"
    mpifort -o app "$object"
    PGSHIM_ENGINE=shm shimmed -n 3 ./app >output
    ran_on_shm 3
}

requests() {
    local name flags=()
    [ "$1" != USE_F08 ] || not_on_intel "has an mpi_f08 for Intel's compiler only"
    ! "$MPIRUN" --version | grep -Eq '(Open MPI|OpenRTE)\) 4' || flags=(-DWITH_MPIX)
    fortran_object "$1" requests "${flags[@]}"
    "$MPICC" -c -iquote "$SRC" "$SRC/tests/fortran/halves.c"
    mpifort -o app "$object" halves.o
    passes shimmed -n 2 ./app
    ran_only '.*' shm
    counted $((2 * (1 + 4))) iallreduce shm
    counted $((2 * (2 + 2))) allreduce_init shm
    for name in "${ALL_COLLECTIVES[@]:1}"; do
        counted 2 "i$name" shm
        counted 4 "${name}_init" shm
    done
}

left_to_stock() {
    fortran_object MPIFH
    mpifort -o app "$object"
    PGSHIM_ENGINE=mpi shimmed -n 2 ./app stock >output
    counted_once
    ran_only '.*' mpi
}

# One rank for each of the ways in which other compilers spell the names, and one in C.
spellings_and_c() {
    local name spelling ranks=1 job=(-n 1 "$(mpi_program fortran/mixed.c)")
    fortran_object MPIFH
    for spelling in '&_' '&' '&__' '\U&'; do
        for name in init_thread "${COLLECTIVES[@]}"; do
            # shellcheck disable=SC2001 # for & and \U
            echo "mpi_${name}_ $(sed "s/.*/$spelling/" <<<"mpi_$name")"
        done >names
        objcopy --redefine-syms=names "$object" renamed.o
        mpifort -o "app$ranks" renamed.o || continue # MPICH 5 has only its own compiler's
        job+=(: -n 1 "./app$ranks" mixed)
        ranks=$((ranks + 1))
    done
    ((ranks == 5)) || [[ $ranks = 2 && $MPI_FAMILY = mpich ]]
    PGSHIM_ENGINE=shm shimmed "${job[@]}"
    each_ran_only shm $ranks
}

f08_and_c() {
    not_on_intel "has an mpi_f08 for Intel's compiler only"
    fortran_object USE_F08
    mpifort -o app "$object"
    PGSHIM_ENGINE=shm shimmed -n 1 ./app mixed : -n 1 "$(mpi_program fortran/mixed.c)"
    each_ran_only shm 2
}

# The library has its own MPI_IN_PLACE, and no global look-up finds its MPI.
loaded_locally() {
    fortran_object MPIFH
    mpifort -shared -o app.so "$object"
    "${CC:-cc}" -o loader "$SRC/tests/fortran/loader.c" -ldl
    PGSHIM_ENGINE=shm shimmed -n 2 ./loader ./app.so >output
    ran_on_shm 2
}

# Sequential MUMPS defines the Fortran names, with handles of its own.
serial_stub() {
    "${CC:-cc}" -shared -fPIC -DSTUB -o libstub.so "$SRC/tests/fortran/stub.c"
    "${CC:-cc}" -o alone "$SRC/tests/fortran/stub.c" "$PWD/libstub.so"
    LD_PRELOAD=$SHIM ./alone >output 2>&1
    [ "$(cat output)" = "the stub ran" ] || fail "$(cat output)"

    fortran_object MPIFH
    "$MPICC" -c -DBESIDE_MPI "$SRC/tests/fortran/stub.c"
    mpifort -o beside -Wl,--no-as-needed stub.o "$PWD/libstub.so"
    PGSHIM_ENGINE=shm shimmed -n 2 ./beside >output
    (($(grep -o "the stub ran" output | wc -l) == 2)) || fail "$(cat output)"
    ran_only '.*' shm
    (($(calls '.*' shm) == 2))
}

cases() {
    check "mpif.h" reported binding MPIFH
    check "use mpi" reported binding USE_MPI
    check "use mpi_f08" reported binding USE_F08
    check "requests from mpif.h" reported requests MPIFH
    check "requests from use mpi" reported requests USE_MPI
    check "requests from use mpi_f08" reported requests USE_F08
    check "calls left to stock MPI keep their sentinels" reported left_to_stock
    check "every spelling of the names, beside a rank in C" reported spellings_and_c
    check "mpi_f08 beside a rank in C" reported f08_and_c
    check "a Fortran library that is loaded late and locally" reported loaded_locally
    check "a serial stub keeps its Fortran names" reported serial_stub
}

each_mpi cases
finish
