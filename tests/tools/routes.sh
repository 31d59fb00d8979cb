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
    PGSHIM_ENGINE=mpi pgshim tune -c allreduce,barrier -s 8,4K --rounds 1 -- "$MPIRUN" -n 2
    says '^allreduce +1 +2 +0 .* # shm: ' pgshim.routes
    says '^barrier +1 +2 +0 +\* ' pgshim.routes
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
}

with_one_mpi() {
    check "ranks with different tables stop" different_tables
    check "a bad table stops the job" bad_table
}

check "tune says stock where stock wins beyond its spread" stock_where_it_wins
check "tune replaces only what it measured" keeps_other_rules
check "tune writes nothing on failure" tune_refuses
each_mpi with_mpi
MPI_LIST=${MPI_LIST%% *} each_mpi with_one_mpi
finish
