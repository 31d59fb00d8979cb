#!/bin/bash
# Which libraries count as an MPI that we serve: the standard ABI, and those that a wheel has renamed.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

OUR_HEADER=$SRC/mpi/standard/mpi.h

has_standard_abi() {
    "$MPICC" -E -dM -include mpi.h -x c /dev/null | grep -q 'define MPI_ABI_VERSION'
}

needs_standard_abi() {
    has_standard_abi || skip "this MPI does not use the standard ABI; scripts/test-mpis has two that do"
}

# The constants have the MPI's values, and the types and functions may be declared a second time.
header_is_right() {
    needs_standard_abi
    not_on_intel "departs from the standard's constants"
    {
        echo '#include <mpi.h>'
        sed -n '/^typedef .*;$/p; /^int PMPI_/,$p' "$OUR_HEADER"
        echo 'int main(void) { return sizeof(MPI_Status) != 8 * sizeof(int)'
        sed -En 's/^#define (MPI_\w+) (.+)/|| \1 != \2/p' "$OUR_HEADER"
        echo '; }'
    } >header.c
    says 'MPI_COMM_WORLD != ' header.c
    "$MPICC" -std=c11 -Werror -o header header.c
    ./header
}

# renamed SONAME: makes ./program, on a copy of its MPI that has that name.
renamed() {
    local old library
    [ "$MPI_FAMILY" = mpich ] || skip "Open MPI's plugins would load the original beside a copy"
    not_on_intel "looks for its files beside the library"
    command -v patchelf >/dev/null || skip "patchelf is missing"
    cp "$(mpi_program mpi/routes.c)" program
    read -r old _ library _ < <(ldd program | grep -E 'libmpi(ch|_abi)?\.so')
    cp "$library" "$1"
    patchelf --set-soname "$1" "$1"
    patchelf --set-rpath "${library%/*}" "$1"
    patchelf --replace-needed "$old" "$PWD/$1" program
}

# from_wheel SUFFIX
from_wheel() {
    if has_standard_abi; then renamed "libmpi_abi-0a1b2c3d.so.1$1"; else renamed "libmpi-0a1b2c3d.so.12$1"; fi
    passes shimmed -n 2 ./program each_twice
    counted 36 '.*' shm
    [ -x "$BUILD/pgshim" ] || return 0
    passes "$BUILD/pgshim" info ./program
    says '-0a1b2c3d\.so'
}

draft_abi() {
    renamed libmpi_abi.so.0
    passes shimmed -n 2 ./program each_twice
    warned_once 'libmpi_abi.so.0 is an MPI that pgshim does not know'
}

# MPICH's libmpi_abi cannot be asked which GPU memory it takes.
linked_to_hip() {
    needs_standard_abi
    renamed libmpi_abi.so.1
    echo 'int hipInit(unsigned flags) { return 0; }' | "${CC:-cc}" -shared -fPIC -o hip.so -x c -
    patchelf --add-needed "$PWD/hip.so" libmpi_abi.so.1
    passes shimmed -n 2 ./program each_twice
    counted 36 '.*' shm
    "${CC:-cc}" -shared -fPIC -D_GNU_SOURCE -o amd.so "$SRC/tests/mpi/pretend_amd.c" -ldl
    PGTEST_PRELOAD="${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$PWD/amd.so" passes shimmed -n 2 ./program each_twice
    counted 36 '.*' mpi 'MPI takes GPU memory that pgshim cannot'
}

f08_bindings() {
    needs_standard_abi
    c_library bindings.so mpi/f08_bindings.c -DBINDINGS
    "$MPICC" -D_GNU_SOURCE -iquote "$SRC" -rdynamic -o program "$SRC"/tests/mpi/{f08_bindings,spy}.c "$PWD/bindings.so" -ldl -lm
    passes shimmed -n 2 ./program
    ran_only 'i?barrier' shm
    ran ibarrier shm
}

# mpi4py takes this name in the global scope for a sign that an MPI is loaded.
no_version() {
    nm -D --defined-only "$SHIM" >output
    says ' MPI_Init$'
    says_nothing_of 'MPI_Get_(library_)?version|MPI_Abi_'
}

cases() {
    check "our header of the standard ABI agrees with the MPI's" header_is_right
    check "a library that a wheel has renamed is served" reported from_wheel ''
    check "so is one whose name has the whole version" reported from_wheel .4.3
    check "the draft of the standard ABI is left alone" draft_abi
    check "a libmpi_abi that links to HIP is left alone beside an AMD GPU" reported linked_to_hip
    check "mpi_f08 over the standard ABI keeps in step with C" reported f08_bindings
}

check "MPI_Get_version is not exported" no_version
each_mpi cases
finish
