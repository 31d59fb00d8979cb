#!/bin/bash
# pgshim run, ab and info, and pgshim-bench.
# shellcheck disable=SC2016 # the shells that we start expand their own words
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

usage() {
    local command flag
    pgshim --version | grep -E '^pgshim [0-9]+\.[0-9]+\.[0-9]+$'
    for command in run ab report info tune check; do
        pgshim --help | grep "^  $command "
        for flag in $(pgshim "$command" --help | grep -Eo '^ +(-., )?--[a-z]+' | grep -Eo '[a-z]{2,}'); do
            says "\\\\-\\\\-$flag" "$SRC/man/pgshim.1"
        done
        refuses 'unrecognized option' "$command" --nonsense
    done
    refuses 'go is not a command' go
    refuses 'nothing to run' run --
    refuses '--runs 0 is not valid' ab --runs 0 -- true
    PGSHIM_ENGINE=fast refuses 'PGSHIM_ENGINE=fast is not valid' run -- true
}

passes_through() {
    local status=0
    not_sanitized "must come first in LD_PRELOAD"
    echo in | pgshim run -- sh -c 'cat; echo "$LD_PRELOAD" >&2; exit 7' >output 2>errors || status=$?
    [ "$status $(cat output) $(cat errors)" = "7 in $(realpath "$SHIM")" ]
    LD_PRELOAD="$SHIM libm.so.6" pgshim run printenv LD_PRELOAD >output
    [ "$(cat output)" = "libm.so.6:$(realpath "$SHIM")" ]
    "$BUILD/pgshim" run sh -c 'echo $$ >pid; kill -USR1 $$' &
    wait $! || status=$?
    [ "$(kill -l $status) $(cat pid)" = "USR1 $!" ]
    pgshim run ./missing || status=$?
    [ $status = 127 ]
}

runs_a_job() {
    PGSHIM_REPORT=report.json pgshim run -- "$MPIRUN" -n 2 "$BUILD/pgshim-demo.$MPI" 1 16 >output
    says '^converged'
    ran allreduce shm
    pgshim report report.json >output
    says '^allreduce +1 B to 8 B +shm '
}

ab_of_a_job() {
    mkdir '100%p'
    pgshim ab -n 2 --warmup 0 --dir '100%p' --check 'grep -q ^converged' --json ab.json --csv=ab.csv \
        --html ab.html -- "$MPIRUN" -n 2 "$BUILD/pgshim-demo.$MPI" 1 16 >output
    holds '[.runs[].side] == ["stock", "pgshim", "pgshim", "stock"] and .failed_runs == 0' ab.json
    holds '.measures[2] | .measure == "allreduce" and .after_engine == "shm" and .before_seconds > 0
        and .before_calls == .after_calls and .change_low < .change and .change < .change_high' ab.json
    says '^allreduce,.*,shm,' ab.csv
    says '<svg' ab.html
    says 'point-to-point.* stay with MPI' ab.html
    holds 'all(.calls[]; .engine == "mpi")' 100%p/*/stock-1/report-*.json
}

# compare_test.c has the verdicts on fixed times.
sides_are_treated_alike() {
    pgshim ab --bare -n 4 --warmup 0 --dir . --json=ab.json -- env
    [ "$(sort pgshim-ab-*/{stock,pgshim}-1/stdout | uniq -u | xargs)" = \
        "LD_PRELOAD=$(realpath "$SHIM") PGSHIM_ENGINE=mpi" ]
    holds '[.runs[].side[:1]] | add == "sppsspps"' ab.json
    holds 'def mean($side): [.runs[] | select(.side == $side) | .wall_seconds] | add / length;
        (mean("pgshim") / mean("stock") / (1 + .measures[0].change) - 1 | fabs) < 1e-6' ab.json
}

ab_hooks() {
    echo data >input
    pgshim ab --bare -n 2 --stdin input --prepare 'echo "$AB_SIDE" >>log' --check 'cat >>log' \
        -- sh -c 'echo "$(cat) ${LD_PRELOAD:+preloaded}"'
    [ "$(xargs <log)" = "pgshim data preloaded stock data pgshim data preloaded pgshim data preloaded stock data" ]
    [ "$(echo *)" = "input log" ]
}

failed_run() {
    fails pgshim ab --bare -n 3 --warmup 0 --json=ab.json -- \
        sh -c 'echo >>count; [ "$(wc -l <count)" != 3 ] || { echo the cause >&2; exit 3; }'
    says 'run pgshim-2 exited with status 3'
    says '\| the cause'
    says '^1 of 6 runs failed'
    holds '(.measures[0].after_seconds - ([.runs[] | select(.side == "pgshim" and .failure == null)
        | .wall_seconds] | add / 2) | fabs) < 1e-6' ab.json
    says 'the cause' pgshim-ab-*/pgshim-2/stderr
}

failures_of_every_kind() {
    fails pgshim ab -- true
    says 'wrote no report'
    says 'nothing to compare'
    says '^3 of 3 runs failed'
    fails pgshim ab --bare --check '[ "$AB_SIDE" = stock ]' -- true
    says 'pgshim-1 failed its check'
    says 'no pgshim run succeeded'
    fails pgshim ab --bare --prepare false -- true
    says 'did not start: --prepare exited with status 1'
    fails pgshim ab --bare --timeout 100ms -- sleep 100
    says 'was ended after 0.1 s'
    refuses 'cannot read missing' ab --stdin missing -- true
    refuses 'cannot write none/ab.json' ab --json=none/ab.json -- true
}

interrupted() {
    local status=0
    pgshim ab --bare -- sh -c 'echo $$ >pid; kill -TERM $PPID; exec sleep 100' || status=$?
    [ $status = 143 ]
    fails kill -0 "$(cat pid)"
    [ "$(echo *)" = "output pid" ]
}

command_stays_text() {
    pgshim ab --bare -n 1 --html=ab.html --json=ab.json -- true $'<b> it\'s \xff'
    never_says '<b>' ab.html
    holds ".command == \"true '<b> it'\\\\''s ?'\"" ab.json
}

progress() {
    command -v script || skip "needs script, of util-linux"
    timeout 120 script -qec "$BUILD/pgshim ab --bare -n 1 -- true" output
    says 'run 2 of 3, stock-1: '
    pgshim ab --bare -n 1 -- true 2>errors
    [ ! -s errors ]
}

info() {
    local variable
    PGSHIM_TOKEN=hush PGSHIM_LOG=Info pgshim info >output
    while read -r variable; do
        says "^  $variable \(default: "
    done < <(sed -n 's/^SETTING([a-z_]*, "\([A-Z_]*\)".*/\1/p' "$SRC/core/settings.def")
    says 'PGSHIM_LOG \(default: warn\) is now Info'
    says 'in one host +shm'
    says 'between hosts +shm\+'
    never_says hush
    says 'in one host +mpi: PGSHIM_SHM_MAX is 0' <(PGSHIM_SHM_MAX=0 pgshim info)
    PGSHIM_ROUTES=missing refuses 'a job would stop: PGSHIM_ROUTES: cannot read missing' info
}

binaries() {
    pgshim info "$BUILD/pgshim-demo.$MPI" >output
    says "can be intercepted: it loads (Open MPI|the MPICH family) \(libmpi"
    echo 'int PMPI_Init(void) { return 0; } int main(void) { return PMPI_Init(); }' >own.c
    "${CC:-cc}" -o with_mpi own.c
    fails pgshim info with_mpi
    says 'cannot be intercepted: a static MPI is linked into it'
    if "${CC:-cc}" -static -s -o static own.c; then
        fails pgshim info static
        says 'cannot be intercepted: it is statically linked'
    fi
    pgshim info sh "$SRC/autogen.sh" >output
    says '^sh may or may not be intercepted: it links no MPI'
    says 'it is a script'
    head -c 2000 with_mpi >short
    refuses 'truncated or damaged' info short
    refuses 'not a program' info own.c
}

quick_bench() {
    shimmed -n "$1" "$BUILD/pgshim-bench.$MPI" --csv --rounds 1 --batch 0 -s 8,4104 "${@:2}" >bench.csv
}

# bench RANKS [FLAG...]
bench() {
    quick_bench "$1" -c all "${@:2}"
    [ "$(grep -c ",shm,$1\$" bench.csv)" = 43 ] || fail "$(cat bench.csv)"
    pgshim report --html=bench.html bench.csv | grep 'geometric mean of 43 points'
    says "neighbor_allgatherv of [a-z0-9]+, $1 ranks" bench.html
    [ "$(grep -c '<svg' bench.html)" = 42 ]
}

# MPICH 4.0 and Intel MPI get a persistent Allgather, Gather and Scatter wrong.
bench_forms() {
    quick_bench 2 -c all --form Non-Blocking
    [ "$(grep -c '^i[a-z_]*,double,.*,shm,2$' bench.csv)" = 43 ] || fail "$(cat bench.csv)"
    quick_bench 2 -c '^allgather,gather,scatter' --form persistent
    [ "$(grep -c '^[a-z_]*_init,double,.*,shm,2$' bench.csv)" = 37 ] || fail "$(cat bench.csv)"
}

bench_overlap() {
    quick_bench 2 -c allreduce,bcast -i --form persistent --overlap
    says '^collective,bytes,work_us,.*,stock_overlap,pgshim_overlap,engine$' bench.csv
    [ "$(grep -Ec '^[a-z]+_init,(8|4104),([0-9.]+,){5}([01]\.[0-9]+,){2}shm' bench.csv)" = 4 ] || fail "$(cat bench.csv)"
}

bench_scenes() {
    quick_bench 2 -c allreduce,gather --cold 64k --late '5 us'
    [ "$(grep -Ec '^(allreduce|gather),double,.*,shm,2$' bench.csv)" = 4 ] || fail "$(cat bench.csv)"
}

bench_user_op() {
    bench 3 -o user
    [ "$(grep -c '^[a-z_]*,double,user,' bench.csv)" = 12 ]
}

# Each rank's Alltoallv says which ranks it sends to.
bench_sparse() {
    printf '%s\n' '#include <mpi.h>
        #include <stdio.h>
        int MPI_Alltoallv(const void *in, const int *n, const int *at, MPI_Datatype t, void *out,
                          const int *m, const int *to, MPI_Datatype u, MPI_Comm c) {
            static int said;
            int rank;
            MPI_Comm_rank(c, &rank);
            FILE *file = said++ ? NULL : fopen("peers", "a");
            if (file) fprintf(file, "%d:%d%d%d%d%d\n", rank, n[0], n[1], n[2], n[3], n[4]), fclose(file);
            return PMPI_Alltoallv(in, n, at, t, out, m, to, u, c); }' >spy.c
    "$MPICC" -shared -fPIC -o spy.so spy.c
    stock -n 5 env LD_PRELOAD="$PWD/spy.so" "$BUILD/pgshim-bench.$MPI" -c alltoallv --peers 2 -s 8 --rounds 1 --batch 0
    [ "$(sort peers | xargs)" = "0:01001 1:10100 2:01010 3:00101 4:10010" ]
    quick_bench 5 -c alltoall,alltoallv,alltoallw --peers 2
    [ "$(cut -d, -f1,3,13 bench.csv | uniq | xargs)" = \
        "collective,op,engine alltoall,,shm alltoallv,peers_2,shm alltoallw,peers_2,shm" ]
    quick_bench 4 -c alltoallv,alltoallw --peers 8 -i
    says '^alltoallw,double,peers_3,1,' bench.csv
}

bench_refuses() {
    fails stock -n 3 "$BUILD/pgshim-bench.$MPI" -c alltoallv --peers 1
    says '--peers takes an even number'
    fails stock -n 1 "$BUILD/pgshim-bench.$MPI" --peers 2
    says '--peers needs -c alltoallv or alltoallw'
    fails stock -n 1 "$BUILD/pgshim-bench.$MPI" --late 100
    says '--late takes a time of up to 1s'
    fails stock -n 1 "$BUILD/pgshim-bench.$MPI" --form later
    says 'it takes blocking, nonblocking or persistent'
    fails stock -n 1 "$BUILD/pgshim-bench.$MPI" --overlap
    says '--overlap needs --form'
}

bench_overhead() {
    reported shimmed -n 2 "$BUILD/pgshim-bench.$MPI" --overhead --rounds 1 --batch 0 >overhead
    ran allreduce mpi 'unsupported type for this op'
    [ "$(grep -Ec '^(wait_inactive|wait_complete|test_pending) ' overhead)" = 3 ] || fail "$(cat overhead)"
}

bench_checks_results() {
    echo '#include <mpi.h>
        int MPI_Allreduce(const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c) {
            return PMPI_Allreduce(in, out, n > 1 ? n - 1 : n, t, op, c); }
        int MPI_Iallreduce(const void *in, void *out, int n, MPI_Datatype t, MPI_Op op, MPI_Comm c, MPI_Request *r) {
            return PMPI_Iallreduce(in, out, n > 1 ? n - 1 : n, t, op, c, r); }' >short.c
    "$MPICC" -shared -fPIC -o short.so short.c
    fails stock -n 2 env LD_PRELOAD="$PWD/short.so" "$BUILD/pgshim-bench.$MPI" -c allreduce -s 8K
    says 'wrong result from pgshim in allreduce of 8192 bytes'
    fails stock -n 2 env LD_PRELOAD="$PWD/short.so" "$BUILD/pgshim-bench.$MPI" -c allreduce -s 8K --form nonblocking
    says 'wrong result from pgshim in iallreduce of 8192 bytes'
}

# bench_notices COLLECTIVE PARAMETERS ARGUMENTS [FLAG...]: the stand-in for the shim passes those on.
bench_notices() {
    echo "#include <mpi.h>
        int MPI_${1^}($2, MPI_Comm c) { return PMPI_${1^}($3, c); }" >wrong.c
    "$MPICC" -shared -fPIC -o wrong.so wrong.c
    fails stock -n 3 env LD_PRELOAD="$PWD/wrong.so" "$BUILD/pgshim-bench.$MPI" -c "$1" -s 8K --batch 0 "${@:4}"
    says "wrong result from pgshim in $1"
}

bench_checks_every_shape() {
    local blocks='const void *in, int n, MPI_Datatype t, void *out, int m, MPI_Datatype u'
    local lists='const void *in, const int *n, const int *at, MPI_Datatype t,
        void *out, const int *m, const int *to, MPI_Datatype u'
    local sum='const void *in, void *out, int n, MPI_Datatype t, MPI_Op op'

    bench_notices gather "$blocks, int root" 'in, n - 1, t, out, m - 1, u, root'
    bench_notices scatter "$blocks, int root" 'in, n - 1, t, out, m - 1, u, root' -i
    bench_notices exscan "$sum" 'in, out, n, t, MPI_MAX' -o user
    bench_notices alltoallv "$lists" 'in, n, at, t, out, m, (int[]){to[0], to[2], to[1]}, u' --peers 2
    bench_notices neighbor_alltoallv "$lists" 'in, n, (int[]){at[1], at[0]}, t, out, m, to, u'
}

with_mpi() {
    check "run takes a job's collectives" runs_a_job
    check "info judges binaries" binaries
    check "pgshim-bench times every collective" bench 2
    check "pgshim-bench times the non-blocking and persistent forms" bench_forms
    check "pgshim-bench --overhead times a call that falls back" bench_overhead
}

with_one_mpi() {
    check "ab compares a job" ab_of_a_job
    check "pgshim-bench in place, on another type and op" bench 2 -i -t int16 -o bxor
    check "pgshim-bench notices one wrong element" bench_checks_results
    check "pgshim-bench notices misplaced blocks and a wrong scan" bench_checks_every_shape
    check "pgshim-bench with a user's op, and a ring of neighbours" bench_user_op
    check "pgshim-bench computes between start and wait" bench_overlap
    check "pgshim-bench times calls after other work, and with a late rank" bench_scenes
    check "pgshim-bench with few peers" bench_sparse
    check "pgshim-bench refuses flags that it cannot follow" bench_refuses
}

check "help, the manual, and wrong usage" usage
check "run passes input, output, status and signals through" passes_through
check "ab treats the two sides alike" sides_are_treated_alike
check "ab prepares, feeds and checks each run, and leaves nothing" ab_hooks
check "ab reports a failed run, and leaves it out" failed_run
check "ab tells failures apart" failures_of_every_kind
check "ab passes a signal on" interrupted
check "ab keeps the command as text" command_stays_text
check "progress shows on a terminal only" progress
check "info lists every setting, but no secret" info
each_mpi with_mpi
MPI_LIST=${MPI_LIST%% *} each_mpi with_one_mpi
finish
