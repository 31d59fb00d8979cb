#!/bin/bash
# Each caller gets the function that it would get without us: serial stubs beside a real MPI, a
# second MPI, and functions that only share a name.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"
# shellcheck source=tests/fortran/lib.sh
. "$SRC/tests/fortran/lib.sh"

CC=${CC:-cc}

# made NAME COMMAND...: builds $WORK/NAME once, for all cases, and prints its path.
made() {
    [ -e "$WORK/$1" ] || "${@:2}" -o "$WORK/$1" >&2
    echo "$WORK/$1"
}

plugins() {
    made plugins "$CC" -O2 -D_GNU_SOURCE "$SRC/tests/callers/plugins.c" -ldl -pthread
}

parallel() {
    made "parallel-$MPI.so" "$MPICC" -O2 -shared -fPIC "$SRC/tests/callers/parallel.c"
}

# own NAME FLAG...: own_names.c, for every name that we export, and some that we only stand in for.
own() {
    { nm -D --defined-only "$SHIM" && printf '0 T %s\n' mpi_{init,barrier,test} MPI_{WAIT,Send_c}; } |
        awk 'BEGIN { printf "#define NAMES(X)" } END { print "" }
        toupper($3) ~ /^MPI_/ && $3 != "MPI_Finalize" { printf " X(%s)", $3 }' >"$WORK/names.h"
    made "$1" "$CC" -Og -foptimize-sibling-calls -shared -fPIC -iquote "$WORK" \
        "$SRC/tests/callers/own_names.c" "${@:2}" -ldl
}

stub() {
    own stub.so -DDEFINES -DUSES
}

# Its references are pointers, in memory that the loader seals.
sealed_stub() {
    own sealed.so -DDEFINES -DUSES -DBY_POINTER -Wl,-z,now,-z,relro,--hash-style=sysv
}

definitions() {
    own defines.so -DDEFINES
}

# job SUMS STEP...: passes with the report off and on, and shm ran the real sums, and no others.
job() {
    passes shimmed -n 2 "$(plugins)" "${@:2}"
    says_nothing_of pgshim
    reported passes shimmed -n 2 "$(plugins)" "${@:2}"
    counted $((2 * $1)) '.*' '.*'
    counted $((2 * $1)) allreduce shm
}

stub_first() {
    job 2 "lazy:$(stub)" own_names own_end "lazy:$(parallel)" start add check_sum own_names \
        own_end add check_sum end own_names
}

# Open MPI's Init makes its library global, and it then wins over later stubs without us too.
mpi_first() {
    job 1 "now:$(parallel)" "now:$(sealed_stub)" start add own_end own_names check_sum end
}

# One stub takes the place of another, and a thread does the same all the while.
stubs_come_and_go() {
    job 3 "churn:$(sealed_stub)" "now:$(parallel)" start add check_sum "now:$(stub)" own_end \
        own_names add check_sum close "lazy:$(stub)" own_end own_names close add check_sum end
}

# The user does not link to the stub; the library that brings in both does.
stub_of_a_sibling() {
    "$CC" -shared -o both.so -Wl,--no-as-needed "$(own uses.so -DUSES)" "$(definitions)"
    job 1 "now:$(parallel)" now:./both.so start own_end own_names add check_sum end
}

# Who was bound before it came keeps the MPI.
global_stub_later() {
    job 1 "now:$(parallel)" start "global:$(stub)" own_names own_end add check_sum end
}

# The stub is built as a parallel code's libraries are, and the MPI comes with it.
stub_linked_to_mpi() {
    local stub
    stub=$(CC=$MPICC own "linked-$MPI.so" -DDEFINES -DUSES -Wl,--no-as-needed)
    job 1 "now:$stub" own_names "now:$(parallel)" start own_end add check_sum end
}

fortran_beside_stub() {
    fortran_object MPIFH
    mpifort -shared -o app.so "$object"
    echo 'void run(void); int fortran(void) { run(); return 0; }' |
        "$CC" -shared -fPIC -o caller.so -x c - -x none ./app.so
    passes shimmed -n 2 "$(plugins)" "now:$(stub)" own_names now:./caller.so fortran own_names
    ran allreduce shm
    says "^allreduce $(calls allreduce '.*')$"
}

# The MPI that came first is the one that we serve. Here the other runs the job.
second_mpi() {
    local entry name family compiler other=
    not_under_tsan "stops if an MPI that it ignores is unloaded"
    for entry in $MPI_LIST; do
        IFS=: read -r name family compiler _ <<<"$entry"
        [ "$family" = "$MPI_FAMILY" ] || other=${other:-$(MPI=$name MPICC=$compiler parallel)}
    done
    [ -n "$other" ] || skip "there is no MPI of another ABI"
    passes shimmed -n 2 "$(plugins)" "now:$other" "now:$(parallel)" start add check_sum end
    warned_once 'a second MPI'
    passes shimmed -n 2 "$(plugins)" "now:$(parallel)" start "now:$other" close add check_sum end
    counted 2 allreduce shm
}

without_mpi() {
    local preload=${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM
    echo 'int own_names(void), own_end(void); int main(void) { return own_names() | own_end(); }' >main.c
    "$CC" -o program main.c "$(stub)"
    LD_PRELOAD=$preload passes ./program
    not_sanitized "turns jumps into calls, which hides the arguments on the stack"
    LD_PRELOAD=$preload passes "$(plugins)" "global:$(definitions)" "lazy:$(stub)" own_names own_end
    says_nothing_of .
}

deep_binding() {
    not_sanitized "refuses RTLD_DEEPBIND"
    echo 'int MPI_Finalize(void) { return 1; }' | "$CC" -shared -fPIC -o other.so -x c -
    LD_PRELOAD=$SHIM passes "$(plugins)" global:./other.so "deep:$(stub)" own_end own_names
}

weak_name() {
    echo '__attribute__((weak)) int MPI_Init(); int main(void) { return MPI_Init != 0; }' >weak.c
    "$CC" -fPIC -Wl,-z,dynamic-undefined-weak -o weak weak.c
    LD_PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM passes ./weak
}

variables() {
    cat >library.c <<'EOF'
double mpi_wait = 1.5, MPI_REDUCE = 2;
__thread double mpi_init = 4;
double get(void) { return mpi_init; }
EOF
    cat >main.c <<'EOF'
extern double mpi_wait, MPI_REDUCE, get(void);
int main(void) { return mpi_wait + MPI_REDUCE + get() != 7.5; }
EOF
    "$CC" -shared -fPIC -o library.so library.c
    "$CC" -o program main.c ./library.so
    LD_PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM passes ./program
    says_nothing_of .
}

cases() {
    check "a stub runs before the MPI is loaded" stub_first
    check "a stub is loaded after the MPI" mpi_first
    if [ "$MPI_FAMILY" = mpich ]; then
        check "stubs come and go while the MPI runs" stubs_come_and_go
        check "a stub becomes global after the MPI is bound" global_stub_later
    fi
    check "a stub that a sibling library brought" stub_of_a_sibling
    check "a stub that is linked to the MPI" stub_linked_to_mpi
    check "Fortran's bindings beside a stub, both local" reported fortran_beside_stub
    check "two MPIs in one process" reported second_mpi
}

check "functions of any signature that share our names" without_mpi
check "variables that share our names" variables
check "RTLD_DEEPBIND keeps a library's own" deep_binding
check "a weak name that nothing defines stays absent" weak_name
each_mpi cases
finish
