#!/bin/bash
# What a user of libpg gets: the installed files, the examples, and pg-bench.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/pg/lib.sh"
BENCH=("${LIMIT[@]}" "$BUILD/pg-bench" --rounds 1 --batch 1ms)

declared() {
    grep -oE '\b(pg_[a-z_]+|connect_process_group)\(' "$SRC/include/pg.h" | tr -d '(' |
        grep -v _fn$ | sort -u
}

exports() {
    nm -D --defined-only "$BUILD/.libs/libpg.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' |
        sort | diff <(declared) -
    nm -g --defined-only "$BUILD/libpg.a" | awk 'NF == 3 { print $3 }' | sort | diff <(declared) -
    ! readelf -d "$BUILD/.libs/libpg.so" | grep -E 'NEEDED.*(mpi|verbs|cuda|nccl|hip|rccl)' ||
        fail "libpg is linked to a library that it should open by name"
}
check "both libraries export just what pg.h declares" exports

man_pages() {
    for name in $(declared); do
        sed -n '/^.SH NAME/,/^.SH SYNOPSIS/p' "$SRC"/man/pg*.3 "$SRC"/man/connect*.3 |
            grep -qw "$name" || fail "no man page names $name"
    done
}
check "every call has a man page" man_pages

# examples COMPILER PKG-CONFIG-FLAG [LINKER-FLAG...]
examples() {
    command -v pkg-config "${1%% *}" || skip "needs pkg-config and $1"
    if [ ! -d "$WORK/root" ]; then
        make -s -C "$BUILD" DESTDIR="$WORK/root" install-libLTLIBRARIES install-libLIBRARIES \
            install-includeHEADERS install-pkgconfigDATA install-dist_examplesDATA
    fi
    PKG_CONFIG_PATH=$(dirname "$(find "$WORK/root" -name pg.pc)")
    export PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR=$WORK/root
    export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
    flags=$(pkg-config --cflags --libs "$2" pg)
    if [ "$2" = --static ]; then flags=${flags/-lpg/-l:libpg.a}; else export LD_LIBRARY_PATH=${PKG_CONFIG_PATH%/*}; fi
    for name in average coordinator ring; do
        # shellcheck disable=SC2086 # several words
        $1 -Wall -Wextra -pedantic -Werror "$(find "$WORK/root" -name $name.c)" -x none $flags ${PGTEST_SANITIZE:-} -o $name
    done
    job 2 ./average
    says "rank 1: gradient 0.5 10, votes 100"
    job 2 ./ring localhost localhost
    says "sums: 2 4 6"
    start 0 ./coordinator ":$MASTER_PORT" 2
    start 1 ./coordinator ":$MASTER_PORT"
    collect
    says "rank 1 of 2"
}
check "the examples build with pkg-config" examples "${CC:-cc} -std=c99" --libs
check "the examples build as C++, statically" examples "${CXX:-c++} -x c++" --static

bench_csv() {
    "${BENCH[@]}" -n 3 -c all -s 8:64K:16 -i --inflight 3 -t bfloat16 --csv >output
    cat output
    [[ $(head -n 1 output) == size,rounds,inflight,time_us,GB/s,* ]]
    [ "$(grep -Ec '^[0-9]+,1,3,[0-9.]+,.*,3,gloo,shm$' output)" = 17 ]
    [ "$(awk -F, '$8 == "allreduce" { printf "%s ", $1 }' output)" = "8 128 2048 32768 " ]
}
check "pg-bench starts its ranks, and sweeps every collective" bench_csv

bench_formats() {
    PGSHIM_ENGINE=tcp "${BENCH[@]}" -n 2 --coordinator socket -s 1M -o max --tsv >output
    says $'^size\trounds\tinflight\ttime_us\tGB/s\t'
    says $'^1048576\t.*\tmax\t2\tgloo\ttcp$'
    "${BENCH[@]}" --coordinator local -s 8 >output
    says "^ +size +rounds +inflight +time_us +GB/s "
}
check "pg-bench writes TSV and a table, under other coordinators" bench_formats

bench_errors() {
    local flags words
    while IFS='|' read -r flags words; do
        # shellcheck disable=SC2086 # several words
        fails "${BENCH[@]}" $flags
        says "$words"
    done <<'END'
|RANK is not set
-n 0|--ranks takes 1 to
-n 2 -b rccl|not available
-n 2 -b mpi|come from mpirun
-n 2 -c alltoall|libpg has allreduce
-n 2 -o land -t int32|no logical ops
-n 2 --coordinator none|not a coordinator
END
}
check "pg-bench refuses what it cannot do" bench_errors

finish
