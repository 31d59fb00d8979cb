#!/bin/bash
# pgshim tune, and the route table in a job.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

rules() {
    sed 's/#.*//' "$1" | tr -s ' \n' ' '
}

# A launcher that prints made-up results, so that the right table is known.
tune_on_sample() {
    pgshim tune --bench unused "$@" -- sh -c "cat '$SAMPLES/bench.csv'" >output
}

SAMPLE_RULES='allreduce 2 2 0 4K pgshim allreduce 2 2 4K \* stock allgather 2 2 0 8K stock allgather 2 2 8K \* pgshim'

stock_where_it_wins() {
    tune_on_sample
    says 'Stock MPI wins at 2 of 5 points'
    rules pgshim.routes | grep -x "pgshim-routes 1 $SAMPLE_RULES "
}

one_rule_where_sizes_differ() {
    pgshim tune --bench unused -- sh -c "cat '$SAMPLES/bench_edges.csv'"
    diff <(rules pgshim.routes) <(printf '%s ' 'pgshim-routes 1' 'alltoallv 1 4 0 * pgshim' \
        'gather 1 4 0 8K pgshim' 'gather 1 4 8K * stock' 'gatherv 1 4 0 * stock' 'scatterv 1 4 0 * pgshim' \
        'scan 1 4 0 2K stock' 'scan 1 4 2K * pgshim' 'neighbor_allgatherv 1 4 0 * pgshim')
    PGSHIM_ROUTES=pgshim.routes pgshim info | grep 'route table .*8 rules'
}

keeps_other_rules() {
    printf '%s\r\n' 'pgshim-routes 1' '# mine' 'allreduce 2 2 0 * stock' 'allreduce 4 2 0 * stock' \
        'bcast 2 2 0 * stock' >table
    tune_on_sample -o table
    tune_on_sample -o table
    says '^# mine$' table
    rules table | grep -x "pgshim-routes 1 allreduce 4 2 0 \* stock bcast 2 2 0 \* stock $SAMPLE_RULES "
}

tune_refuses() {
    echo 'my notes' >notes
    refuses 'will not overwrite notes: line 1: not a route table' tune -o notes -- true
    refuses 'exited with status 1' tune --bench unused -- false
    refuses 'printed no results' tune --bench unused -- true
    [ "$(echo *)" = "notes output" ]
}

tunes_for_real() {
    PGSHIM_ENGINE=mpi pgshim tune --only collectives -s 8,4K --rounds 1 -- "$MPIRUN" -n 2
    says '^allreduce +1 +2 +0 .* # shm: ' pgshim.routes
    says '^barrier +1 +2 +0 +\* ' pgshim.routes
    says '^neighbor_alltoallw +1 +2 +0 +\* .* # shm: ' pgshim.routes
    [ "$(grep -o '^[a-z_]* ' pgshim.routes | sort -u | wc -l)" = "$(grep -c '^COLLECTIVE' "$SRC/core/collectives.def")" ]
    PGSHIM_ROUTES=pgshim.routes pgshim info | grep 'route table .* rules'
}

# The two ranks' files differ in everything but their meaning.
follows_the_table() {
    local job=("$BUILD/pgshim-bench.$MPI" --csv --rounds 1 --batch 0 -c 'allreduce,allgather' -s '8,2040,2K')
    printf '%s\n' 'pgshim-routes 1' 'allreduce 1 2 0 9 pgshim' 'allreduce 1 2-4 0 2048 stock' \
        '* 2- * 0 * stock' 'allgather * * 4096 * stock' >clean
    printf '%s\r\n' $'\xef\xbb\xbf# Saved on Windows' '' ' PGSHIM-ROUTES  1' 'MPI_Allreduce,1,2,0,9,PGShim # why' \
        $'allreduce\t1\t2-4\t*\t2KiB\tstock' '' 'all;2-;*;0;*;mpi' 'ALLGATHER * * 4k * Stock' >saved
    shimmed -n 1 env PGSHIM_ROUTES=clean "${job[@]}" : -n 1 env PGSHIM_ROUTES=saved "${job[@]}" >output
    [ "$(cut -d, -f13 output | xargs)" = "engine shm mpi shm shm shm mpi" ] || fail "$(cat output)"
    ran allreduce mpi 'route table'
}

# routed RULE RANKS ENGINE COLLECTIVE [ARG...]: under the rule, all calls of all ranks take the engine.
routed() {
    printf '%s\n' 'pgshim-routes 1' "$1" >table
    PGSHIM_ROUTES=table reported shimmed -n "$2" "$(mpi_program tools/uneven.c)" "${@:4}"
    ran_only "$4" "$3"
    [ "$3" != mpi ] || ran_only "$4" mpi 'route table'
    [ "$(calls "$4" "$3")" = $((5 * $2)) ]
}

# The four ranks have 4100, 4096, 4 and 0 bytes.
sized_wildcard_skips_alltoallv() {
    routed '* * * 0 1K stock' 4 shm alltoallv
    routed '* * * 1K * stock' 4 shm alltoallv
}

# With the blocks of both ranks, 127 ints a rank are just below 1K.
sized_rule_with_a_root() {
    local room
    for room in '' 1024; do
        routed "$1 * * 1K * stock" 2 shm "$1" 127 "${room:-127}"
        routed "$1 * * 1K * stock" 2 mpi "$1" 128 "${room:-128}"
    done
    routed "$1 * * 0 1K stock" 2 mpi "$1" 127 1024
    routed "$1 * * 0 1K stock" 2 shm "$1" 128 1024
}

sized_alltoallv() {
    printf '%s\n' 'pgshim-routes 1' 'alltoallv * * 1K * stock' >table
    PGSHIM_ROUTES=table fails shimmed -n 2 "$BUILD/pgshim-demo.$MPI"
    says 'table: line 2: no size is known to all ranks of alltoallv, so its rule must go from 0 to \*'
}

different_tables() {
    printf '%s\n' 'pgshim-routes 1' 'bcast 1 2 0 * stock' >table
    fails shimmed -n 1 env PGSHIM_ROUTES=table "$BUILD/pgshim-demo.$MPI" : -n 1 "$BUILD/pgshim-demo.$MPI"
    says 'ranks have different route tables'
}

bad_table() {
    printf '%s\n' 'pgshim-routes 1' 'bcast 1 2 0 * fast' >table
    PGSHIM_ROUTES=table fails shimmed -n 2 "$BUILD/pgshim-demo.$MPI"
    says 'PGSHIM_ROUTES: table: line 2: "fast" is not a route'
}

with_mpi() {
    check "tune measures with the launcher's own MPI" tunes_for_real
    check "a job follows the table, however it was saved" reported follows_the_table
    check "a wildcard with sizes leaves Alltoallv alone on every rank" sized_wildcard_skips_alltoallv
    check "a wildcard without sizes takes Alltoallv" routed '* * * 0 * stock' 4 mpi alltoallv
    check "Gather goes by the size that is sent" sized_rule_with_a_root gather
    check "Scatter goes by the size that is sent" sized_rule_with_a_root scatter
}

with_one_mpi() {
    check "ranks with different tables stop" different_tables
    check "a bad table stops the job" bad_table
    check "a rule with sizes for Alltoallv stops the job" sized_alltoallv
}

check "tune says stock where stock wins beyond its spread" stock_where_it_wins
check "tune decides once where ranks do not know each other's sizes" one_rule_where_sizes_differ
check "tune replaces only what it measured" keeps_other_rules
check "tune writes nothing on failure" tune_refuses
each_mpi with_mpi
MPI_LIST=${MPI_LIST%% *} each_mpi with_one_mpi
finish
