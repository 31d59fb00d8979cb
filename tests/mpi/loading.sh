#!/bin/bash
# One libpgshim.so loads into anything, and finds the MPI however that was loaded.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

needs_only_libc() {
    readelf -d "$SHIM" | grep NEEDED >output
    says 'libc\.so'
    ! grep -Ev '\[(libc|libm|libdl|libpthread|librt|ld-linux.*|lib[a-z]*san)\.so' output ||
        fail "it needs other libraries"
    nm -D --undefined-only "$SHIM" >output
    says_nothing_of 'MPI|mpi'
}

exports_only_mpi_names() {
    nm -D --defined-only "$SHIM" >output
    says ' MPI_Allreduce$'
    ! grep -Evi ' (mpi_|__gmon_start__$)' output || fail "it exports other names"
}

harmless_without_mpi() {
    touch file
    LD_BIND_NOW=1 LD_PRELOAD="${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM" PGSHIM_ENGINE=nonsense \
        PGSHIM_REPORT=report.json sh -c 'ls; exit 0' >../listing 2>&1
    [ "$(cat ../listing) $(echo *)" = 'file file' ] || fail "it shows: $(cat ../listing; ls)"
}

bound_at_once() {
    LD_BIND_NOW=1 on_shm 2 routes each_twice
}

loaded_late_and_locally() {
    "$MPICC" -D_GNU_SOURCE -shared -fPIC -iquote "$SRC" -o module.so "$SRC/tests/mpi/routes.c" -lm
    cc -D_GNU_SOURCE -o late_load "$SRC/tests/mpi/late_load.c" -ldl
    passes shimmed -n 2 ./late_load ./module.so each_twice
    counted 36 '.*' shm
}

# The program then holds its own copies of Open MPI's predefined objects.
with_copy_relocations() {
    "$MPICC" -D_GNU_SOURCE -fno-pie -no-pie -iquote "$SRC" -o program "$SRC/tests/mpi/routes.c" -lm
    passes shimmed -n 2 ./program each_twice
    counted 36 '.*' shm
}

without_a_launcher() {
    local program
    program=$(mpi_program mpi/routes.c)
    MPIRUN="env" passes shimmed "$program" each_twice
    counted 18 '.*' shm
}

# Its runtime insists on being the first library. The program's options and the user's still count.
address_sanitizer() {
    local options
    not_sanitized "is already in the preload"
    echo '#include <stdlib.h>
        #ifdef OWN
        const char *__asan_default_options(void) { return "exitcode=41"; }
        #endif
        int main(int argc, char **argv) { char *p = malloc(1); free(p); return argc > 1 ? *p : 0; }' >own.c
    cc -fsanitize=address -o plain own.c || skip "the compiler has no AddressSanitizer"
    cc -fsanitize=address -DOWN -o own own.c
    export ASAN_OPTIONS=detect_leaks=0:symbolize=0
    LD_PRELOAD=$SHIM passes ./plain
    LD_PRELOAD=$SHIM passes ./own
    for options in 41: 42::exitcode=42; do
        ASAN_OPTIONS+=${options#*:} LD_PRELOAD=$SHIM ./own fault >output 2>&1 || echo "status $?" >>output
        says 'heap-use-after-free'
        says "^status ${options%%:*}$"
    done
}

sanitized_job() {
    not_sanitized "is already in the preload"
    "$MPICC" -D_GNU_SOURCE -fsanitize=address -iquote "$SRC" -o program \
        "$SRC/tests/profilers/profiled.c" -lm || skip "the compiler has no AddressSanitizer"
    export ASAN_OPTIONS=detect_leaks=0
    stock -n 2 ./program || skip "AddressSanitizer finds a fault in this MPI"
    passes shimmed -n 2 ./program
    counted 8 allreduce shm
}

all_cases() {
    check "the program is built with AddressSanitizer" sanitized_job
    check "every symbol is bound at start" reported bound_at_once
    check "MPI is loaded late and locally" reported loaded_late_and_locally
    check "the program is not position-independent" reported with_copy_relocations
    check "the program runs without a launcher" without_a_launcher
}

check "it needs only libc, and no MPI symbol" needs_only_libc
check "it exports only MPI's names" exports_only_mpi_names
check "it is harmless in a process without MPI" harmless_without_mpi
check "AddressSanitizer starts, and keeps its options" address_sanitizer
each_mpi all_cases
finish
