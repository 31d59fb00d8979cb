#!/bin/bash
# Other PMPI tools, before and after us in the preload.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"

# profiled PRELOAD [FLAG]: runs profiled.c with tool.c, where PRELOAD says which comes first.
profiled() {
    c_library tool.so profilers/tool.c "${@:2}"
    SHIM=$1 PGSHIM_ENGINE=shm shimmed -n 2 "$(mpi_program profilers/profiled.c)" >output 2>&1 ||
        fail "$(cat output)"
}

all_sums_were_ours() {
    counted $((2 * 3)) allreduce shm
    counted 2 allreduce self
    counted 0 allreduce mpi
}

tool_after() {
    profiled "$SHIM:$PWD/tool.so" -DEVERYTHING
    says 'saw 1 Init, 1 Sendrecv_replace, 0 Allreduce'
    all_sums_were_ours
}

tool_before() {
    profiled "$PWD/tool.so:$SHIM"
    says 'saw 1 Init, 1 Sendrecv_replace'
    all_sums_were_ours
}

# Such a program takes the call through which we see each library.
tool_before_with_gprof() {
    c_library tool.so profilers/tool.c
    "$MPICC" -pg -D_GNU_SOURCE -iquote "$SRC" -o app "$SRC/tests/profilers/profiled.c" -lm
    SHIM=$PWD/tool.so:$SHIM PGSHIM_ENGINE=shm shimmed -n 2 ./app
    all_sums_were_ours
}

tool_before_takes_all() {
    profiled "$PWD/tool.so:$SHIM" -DEVERYTHING
    says 'saw 1 Init, 1 Sendrecv_replace, 4 Allreduce'
    warned_once 'put libpgshim.so first'
}

# waits_are_seen before|after
waits_are_seen() {
    local preload=$SHIM:$PWD/tool.so
    [ "$1" = after ] || preload=$PWD/tool.so:$SHIM
    c_library tool.so profilers/wait_tool.c
    SHIM=$preload passes shimmed -n 2 "$(mpi_program profilers/waits.c)"
    (($(grep -c 'saw 9 Irecv end in 3 Wait, 2 Waitall, 2 Waitany or Testany, 2 Test' output) == 2))
    counted 16 iallreduce shm
    counted 16 allreduce_init shm
}

cases() {
    check "a PMPI tool after us" reported tool_after
    check "a PMPI tool before us" reported tool_before
    check "a PMPI tool before us, and a program linked with -pg" reported tool_before_with_gprof
    check "a PMPI tool before us that takes the collectives gets a warning" reported tool_before_takes_all
    check "a PMPI tool after us sees the waits on its requests" reported waits_are_seen after
    check "a PMPI tool before us may wait for ours" reported waits_are_seen before
}

each_mpi cases
finish
