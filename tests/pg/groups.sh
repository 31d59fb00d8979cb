#!/bin/bash
# Groups on loopback: results on each engine, requests, and how groups fail and end.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/pg/lib.sh"

results() { # RANKS ENGINE [MAX-COUNT [VARIABLE=VALUE...]]
    job "$1" PGSHIM_ENGINE="$2" "${@:4}" "$PROGRAMS/collectives" auto "$2" "${3:-400000}"
    says "rank $(($1 - 1)) of $1: gloo, $2"
}
check "one rank" results 1 shm 3000
check "2 ranks on shm" results 2 shm
check "3 ranks on shm" results 3 shm
check "2 ranks on tcp" results 2 tcp
check "5 ranks on tcp, with a token and a timer signal" results 5 tcp 60000 PGSHIM_TOKEN=secret TICKS=1
check "3 ranks on tcp, in tiny chunks" results 3 tcp 60000 PG_CHUNK_BYTES=1000 PG_INFLIGHT=64
check "64 ranks on shm" results 64 shm 200
check "64 ranks on tcp" results 64 tcp 200

tcp_method() {
    new_port
    start_ranks 2 MASTER_PORT=1 METHOD=" TCP://localhost:$MASTER_PORT" "$PROGRAMS/collectives" gloo shm 10
    collect
    all_succeeded
}
check "the method tcp://host:port" tcp_method

ring_on_one_host() {
    new_port
    start_ranks 2 MASTER_PORT=1 PGSHIM_RDMA_DEVICE=absent LIST=$'LocalHost:'"$MASTER_PORT"$'\r\n 127.0.0.1,' \
        "$PROGRAMS/collectives" - shm 10
    collect
    all_succeeded
    says "warning: the ring uses TCP" out.0
}
check "a ring with a repeated host warns that it has no RDMA" ring_on_one_host

no_rdma() {
    new_port
    start_ranks 2 BACKEND=rdma PGSHIM_RDMA_DEVICE=absent "$PROGRAMS/lifetime" join
    collect
    ended 1 0 1
    says "status -3: .*RDMA" out.1
}
check "the rdma backend without a card" no_rdma

check "bad arguments leave the group usable" job 2 "$PROGRAMS/lifetime" arguments
check "a forked child leaves the group alone" job 2 "$PROGRAMS/lifetime" forking
check "two groups in two threads" job 2 "$PROGRAMS/lifetime" two_groups

death() { # ENGINE VICTIM
    new_port
    start_ranks 3 PGSHIM_ENGINE="$1" "$PROGRAMS/lifetime" death "$2"
    collect
    for rank in 0 1 2; do
        ((rank == $2)) || { ended 0 "$rank" && says "saw: .*rank $2 died" "out.$rank"; }
    done
}

death_unseen() {
    new_port
    start_ranks 3 "$PROGRAMS/lifetime" death_unseen
    collect
    ended 0 0 1
    await test -e orphan_ends
}
check "word of a death passes through a busy rank 0" death_unseen

early_close() { # ENGINE LEAVER
    job 3 PGSHIM_ENGINE="$1" "$PROGRAMS/lifetime" early_close "$2"
    says "saw: .*rank $2"
}

for engine in shm tcp; do
    check "$engine: rank 0 dies" death $engine 0
    check "$engine: rank 2 dies" death $engine 2
    check "$engine: rank 0 closes early" early_close $engine 0
    check "$engine: rank 1 closes early" early_close $engine 1
    check "$engine: a slow peer is no error" job 3 PGSHIM_ENGINE=$engine "$PROGRAMS/lifetime" slow_peer 300
    check "$engine: a thousand cycles leak nothing" job 2 PGSHIM_ENGINE=$engine "$PROGRAMS/lifetime" cycles 1000
done

mistakes() { # ENGINE
    local number calls=(
        'allreduce with 4 bytes of int32, SUM, but rank 1 calls allreduce with 8 bytes'
        'allreduce with 4 bytes of int32, SUM, but rank 1 calls allreduce .*AVG'
        'allgather with 8 bytes, but rank 1 calls allgather with 16 bytes'
        'bcast with 4 bytes, root 1, but rank 1 calls bcast with 4 bytes, root 0'
        'bcast with 8 bytes, root 0, but rank 1 calls bcast with 4 bytes, root 0')
    for number in "${!calls[@]}"; do
        new_port
        start_ranks 2 PGSHIM_ENGINE="$1" "$PROGRAMS/lifetime" mistaken "$number"
        collect
        ended 1 0 1
        says "status -1: .*ranks disagree: rank 0 calls ${calls[number]}"
    done
}
check "shm: ranks that disagree get both calls named" mistakes shm
check "tcp: ranks that disagree get both calls named" mistakes tcp

for engine in shm tcp; do
    check "$engine: blocks that do not fit" job 3 PGSHIM_ENGINE=$engine "$PROGRAMS/misfits" auto $engine
    check "$engine: a gather times out" \
        job 2 PGSHIM_ENGINE=$engine PGSHIM_TIMEOUT=0.1 "$PROGRAMS/misfits" auto $engine late
done

disagreement() { # VARIABLE=VALUE WORDS
    new_port
    start 0 RANK=0 WORLD_SIZE=2 "$PROGRAMS/lifetime" join
    start 1 RANK=1 WORLD_SIZE=2 "$1" "$PROGRAMS/lifetime" join
    collect
    ended 1 0 1
    says "$2" out.0
    says "$2" out.1
}
check "ranks disagree on a setting" disagreement PG_INFLIGHT=7 "disagree on PG_INFLIGHT"
check "ranks disagree on the backend" disagreement BACKEND=auto "disagree on the backend"
check "ranks disagree on the engine" disagreement PGSHIM_ENGINE=tcp "disagree on PGSHIM_ENGINE"

finish
