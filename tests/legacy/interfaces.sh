#!/bin/bash
# Large counts, sessions, other PMPI tools, and an MPI that we do not know.
# PGTEST_HUGE=1 adds calls of more than 2^31 elements, which need 16 GiB and a minute.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/legacy/lib.sh
. "$SRC/tests/legacy/lib.sh"

# Without the flag, the linker would settle a weak name that no library defines as absent.
large() {
    mpi_program legacy/large.c -fPIC -Wl,-z,dynamic-undefined-weak
}

large_on_shm() {
    PGSHIM_ENGINE=shm shimmed -n 2 "$(large)" small far
    ran_only '.*' shm
    (($(calls '.*' shm) == 2 * 11))
}

large_on_stock() {
    PGSHIM_ENGINE=mpi shimmed -n 2 "$(large)" small far
    ran_only '.*' mpi
    (($(calls '.*' mpi) == 2 * 11))
}

huge() {
    [ -n "${PGTEST_HUGE:-}" ] || skip "set PGTEST_HUGE=1"
    PGSHIM_ENGINE=$1 PGTEST_TIMEOUT=600 shimmed -n 2 "$(large)" huge huge_blocks
    ran_only '.*' "$1"
}

sessions() {
    shimmed -n 2 "$(mpi_program legacy/sessions.c)" "$@" >output 2>&1 || fail "$(cat output)"
    ! grep -q 'has no sessions' output || skip "this MPI has no sessions"
    says '^right on 2 ranks'
}

sessions_alone() {
    sessions
    warned_once 'uses MPI sessions alone'
}

sessions_beside_world() {
    PGSHIM_ENGINE=shm sessions world
    each_ran_only shm 6
    ! grep pgshim output
}

# profiled PRELOAD [FLAG]: runs profiled.c with tool.c, where PRELOAD says which comes first.
profiled() {
    c_library tool.so tool.c "${@:2}"
    SHIM=$1 PGSHIM_ENGINE=shm shimmed -n 2 "$(mpi_program legacy/profiled.c)" >output 2>&1 ||
        fail "$(cat output)"
}

tool_after() {
    profiled "$SHIM:$PWD/tool.so" -DEVERYTHING
    says 'saw 1 Init, 1 Sendrecv_replace, 0 Allreduce'
    ran_only allreduce shm
    (($(calls allreduce shm) == 2 * 4))
}

tool_before() {
    profiled "$PWD/tool.so:$SHIM"
    says 'saw 1 Init, 1 Sendrecv_replace'
    ran_only allreduce shm
    (($(calls allreduce shm) == 2 * 4))
}

# Such a program takes the call through which we see each library.
tool_before_with_gprof() {
    c_library tool.so tool.c
    "$MPICC" -pg -D_GNU_SOURCE -iquote "$SRC" -o app "$SRC/tests/legacy/profiled.c" -lm
    SHIM=$PWD/tool.so:$SHIM PGSHIM_ENGINE=shm shimmed -n 2 ./app
    (($(calls allreduce shm) == 2 * 4))
}

tool_before_takes_all() {
    profiled "$PWD/tool.so:$SHIM" -DEVERYTHING
    says 'saw 1 Init, 1 Sendrecv_replace, 4 Allreduce'
    warned_once 'put libpgshim.so first'
}

# MPICH 5's libmpi_abi has its version banner, but other handles.
standard_abi() {
    local library
    library=$(ldd "$(mpi_program legacy/profiled.c)" | grep -o '/.*/libmpi\.so\.12') || :
    [ -e "${library%/*}/libmpi_abi.so.1" ] || skip "this MPI has no libmpi_abi"
    not_on_intel "comes without the headers of its libmpi_abi"
    "$MPICC" -mpi-abi -D_GNU_SOURCE -iquote "$SRC" -o app "$SRC/tests/legacy/mixed.c"
    shimmed -n 2 ./app >output 2>&1 || fail "$(cat output)"
    warned_once 'libmpi_abi.* is an MPI that pgshim does not know'
}

cases() {
    check "large-count forms run on shm" large_on_shm
    check "large-count forms run on stock MPI, also one that lacks them" large_on_stock
    check "more than 2^31 elements on shm" huge shm
    check "more than 2^31 elements on stock MPI" huge mpi
    check "sessions alone run on stock MPI, with a warning" sessions_alone
    check "a session's communicator beside MPI_COMM_WORLD" sessions_beside_world
    check "a PMPI tool after us" tool_after
    check "a PMPI tool before us" tool_before
    check "a PMPI tool before us, and a program linked with -pg" tool_before_with_gprof
    check "a PMPI tool before us that takes the collectives gets a warning" tool_before_takes_all
    check "the standard ABI passes through, with a warning" standard_abi
}

each_mpi cases
finish
