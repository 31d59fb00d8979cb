#!/bin/bash
# The coordinators that need no MPI: conformance, and each way in which ranks fail to meet.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/pg/lib.sh"
export HOME=$WORK

is_listening() {
    grep -qs ":$(printf %04X "$MASTER_PORT") 0*:0000 0A" /proc/net/tcp
}

socket_job() {
    new_port
    for name in a b c; do
        start $name MASTER_PORT=1 "$PROGRAMS/coordinator" socket 4 -1 "localhost:$MASTER_PORT"
    done
    sleep 0.2 # makes that order likely; any other must pass too
    start first MASTER_PORT=1 "$PROGRAMS/coordinator" socket 4 0 ":$MASTER_PORT"
    collect
    all_succeeded
    [ "$(sort output | tr '\n' ,)" = "rank 0 of 4,rank 1 of 4,rank 2 of 4,rank 3 of 4," ]
}
check "conformance: local" "$PROGRAMS/coordinator" local 1
check "conformance: socket, with rank 0 last" socket_job
check "conformance: bootstrap, under a timer signal" job 3 TICKS=1 "$PROGRAMS/coordinator" bootstrap 3
check "conformance: bootstrap of one" job 1 "$PROGRAMS/coordinator" bootstrap 1
check "conformance: bootstrap of 64" job 64 "$PROGRAMS/coordinator" bootstrap 64
check "unequal exchanges are an error" job 2 "$PROGRAMS/lifetime" unequal_exchanges

from_variables() { # RANK-VARIABLE SIZE-VARIABLE
    new_port
    for rank in 0 1; do start $rank "$1= $rank " "$2=2" RANK= "${JOIN[@]}"; done
    collect
    all_succeeded
    says "rank 1 of 2" out.1
}
check "Slurm's variables" from_variables SLURM_PROCID SLURM_NTASKS

bad_variables() {
    local variables words
    while IFS='|' read -r variables words; do
        # shellcheck disable=SC2086 # several words
        fails env $variables "${LIMIT[@]}" "${JOIN[@]}"
        says "status -2: $words"
    done <<'END'
WORLD_SIZE=2|RANK is not set
RANK=0|WORLD_SIZE is not set
RANK=one WORLD_SIZE=2|RANK=one is not a whole number
RANK=0 WORLD_SIZE=2x|WORLD_SIZE=2x is not a whole number
RANK=0 WORLD_SIZE=0|WORLD_SIZE is 0; it must be at least 1
RANK=0 WORLD_SIZE=-1|WORLD_SIZE is -1; it must be at least 1
RANK=0 WORLD_SIZE=99999999999|WORLD_SIZE=99999999999 is out of range
RANK=2 WORLD_SIZE=2|RANK is 2, which is out of range
RANK=-1 WORLD_SIZE=2|RANK is -1, which is out of range
RANK=0 WORLD_SIZE=2 LOCAL_RANK=x|LOCAL_RANK=x is not
RANK=0 WORLD_SIZE=2 MASTER_PORT=http|MASTER_PORT=http is not a number
RANK=0 WORLD_SIZE=2 MASTER_PORT=65536|MASTER_PORT=65536 is not a number
RANK=0 WORLD_SIZE=2 MASTER_ADDR=tcp://a|MASTER_ADDR:
RANK=0 WORLD_SIZE=2 PGSHIM_CONNECT_TIMEOUT=soon|PGSHIM_CONNECT_TIMEOUT=soon is not valid
END
}
check "bad variables are named" bad_variables

# Rank 2 alone has a timeout, and ends the wait for all. Rank 0 measures it from rank 2's arrival.
absent_ranks() {
    export PGSHIM_CONNECT_TIMEOUT=0
    new_port
    start 0 RANK=0 WORLD_SIZE=7 "${JOIN[@]}"
    await is_listening
    start 2 RANK=2 WORLD_SIZE=7 PGSHIM_CONNECT_TIMEOUT=1 SLOW_CLOCK=1 "${JOIN[@]}"
    collect
    ended 1 0 2
    for rank in 0 2; do says "status -7: ranks 1, 3-6 of 7 never came" out.$rank; done
}
check "the timeout lists the ranks that never came" absent_ranks

absent_rank_0() {
    new_port
    fails env RANK=1 WORLD_SIZE=2 PGSHIM_CONNECT_TIMEOUT=0.2 "${LIMIT[@]}" "${JOIN[@]}"
    says "status -7: rank 0 never came to 127.0.0.1, port $MASTER_PORT.*refused"
}
check "rank 0 never comes" absent_rank_0

# turned_away WORDS VARIABLE=VALUE...: a process with these fails, and the job goes on without it.
turned_away() {
    new_port
    start 0 RANK=0 WORLD_SIZE=2 SLOW_CLOCK=1 "${JOIN[@]}"
    await is_listening
    fails env RANK=1 WORLD_SIZE=2 "${@:2}" "${LIMIT[@]}" "${JOIN[@]}"
    says "$1"
    start 1 RANK=1 WORLD_SIZE=2 "${JOIN[@]}"
    collect
    all_succeeded
}
with_token() {
    export PGSHIM_TOKEN=right
    "$@"
}
check "ranks disagree on the size" turned_away "disagree on the size: rank 0 has 2, .* has 3" WORLD_SIZE=3
check "the port is in use" turned_away "port is in use" RANK=0
check "another job on the port" turned_away "different jobs" PGSHIM_JOB_ID=other
check "another Slurm job on the port" turned_away "different jobs" RANK= SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_JOB_ID=7
check "trust that rank 0 lacks" turned_away "PGSHIM_TRUST_NETWORK is set for only one" PGSHIM_TRUST_NETWORK=1
check "a token that rank 0 lacks" turned_away "set for the caller, but not" PGSHIM_TOKEN=any
check "a wrong token" with_token turned_away "different values of PGSHIM_TOKEN" PGSHIM_TOKEN=wrong
check "a missing token" with_token turned_away "set for the listener, but not" PGSHIM_TOKEN=

one_has_ended() {
    [ -e status.a ] || [ -e status.b ]
}

two_with_one_rank() {
    export PGSHIM_CONNECT_TIMEOUT=0
    new_port
    start 0 RANK=0 WORLD_SIZE=4 "${JOIN[@]}"
    for name in a b; do start $name RANK=1 WORLD_SIZE=4 "${JOIN[@]}"; done
    await one_has_ended
    start 2 RANK=2 WORLD_SIZE=4 PGSHIM_CONNECT_TIMEOUT=1 SLOW_CLOCK=1 "${JOIN[@]}"
    collect
    ended 1 0 a b 2
    says "status -2: two processes have rank 1"
    says "rank 3 of 4 never came.*two processes have rank 1" out.0
}
check "two processes have one rank" two_with_one_rank

# The refusal of one twin shows that the other has joined.
death_while_gathering() {
    new_port
    start 0 RANK=0 WORLD_SIZE=3 "${JOIN[@]}"
    for name in a b; do
        # shellcheck disable=SC2016 # the inner shell expands these
        start $name RANK=1 WORLD_SIZE=3 sh -c 'echo $$ >pid.$0; exec "$@"' $name "${JOIN[@]}"
    done
    await one_has_ended
    if [ -e status.a ]; then kill -9 "$(cat pid.b)"; else kill -9 "$(cat pid.a)"; fi
    collect
    says "status -6: rank 1 died" out.0
}
check "a rank dies before the others have come" death_while_gathering

strangers() {
    local fd count
    new_port
    start 0 RANK=0 WORLD_SIZE=2 prlimit --nofile="$1" "${JOIN[@]}"
    await is_listening
    trap '' PIPE
    for ((count = 0; count < 600; count++)); do
        exec {fd}<>"/dev/tcp/127.0.0.1/$MASTER_PORT"
        case $((count % 100)) in
        1) printf 'GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n' >&$fd || : ;;
        2) printf 'pgshim1\n' >&$fd || : ;;
        3) printf '%0999d' 7 >&$fd || : ;;
        4) exec {fd}>&- ;;
        esac
    done
    start 1 RANK=1 WORLD_SIZE=2 "${JOIN[@]}"
    collect
    all_succeeded
}
check "garbage, silence and a flood neither join nor stall" strangers 1024
check "a flood that uses up the descriptors" strangers 40

listeners() {
    grep -hs ":$(printf %04X "$MASTER_PORT") 0*:0000 0A" /proc/net/tcp /proc/net/tcp6 |
        awk '{ sub(/:.*/, "", $2); print $2 }'
}

listens_narrowly() {
    new_port
    start 0 RANK=0 WORLD_SIZE=2 "$PROGRAMS/lifetime" hold
    await is_listening
    listeners | tee addresses
    start 1 RANK=1 WORLD_SIZE=2 "$PROGRAMS/lifetime" hold
    await test -e formed
    listeners >later
    touch released
    collect
    ! grep -q '^0*$' addresses || fail "it listened on every address"
    [ ! -s later ] || fail "it went on listening"
}
check "rank 0 listens on loopback alone, and only until all have come" listens_narrowly

mixed_families() {
    grep -qs '^0*1 ' /proc/net/if_inet6 || skip "no IPv6 loopback"
    new_port
    start 0 RANK=0 WORLD_SIZE=3 MASTER_ADDR=::1 "${JOIN[@]}"
    start 1 RANK=1 WORLD_SIZE=3 MASTER_ADDR=127.0.0.1 "${JOIN[@]}"
    start 2 RANK=2 WORLD_SIZE=3 MASTER_ADDR='[::1]' "${JOIN[@]}"
    collect
    all_succeeded
}
check "::1 on one side and 127.0.0.1 on the other" mixed_families

# A job that waits for its second rank stands in for the agent.
beside_the_agent() {
    new_port
    start agent RANK=0 WORLD_SIZE=2 PGSHIM_JOB_ID=agent "${JOIN[@]}"
    await is_listening
    start_ranks 2 TORCHELASTIC_USE_AGENT_STORE=True "${JOIN[@]}"
    await test -s status.0 -a -s status.1
    start last RANK=1 WORLD_SIZE=2 PGSHIM_JOB_ID=agent "${JOIN[@]}"
    collect
    all_succeeded
}
check "torchrun's agent holds MASTER_PORT" beside_the_agent

finish
