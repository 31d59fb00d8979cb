# shellcheck shell=bash
# Jobs without a launcher. Source after tests/lib.sh.

# shellcheck disable=SC2034 # for the scripts
PROGRAMS=$BUILD/tests/pg
JOIN=("$PROGRAMS/lifetime" join)
ENTER=/run/hosts/enter
LIMIT=(timeout -k 5 "${PGTEST_TIMEOUT:-120}")
unset RANK WORLD_SIZE LOCAL_RANK "${!MASTER_@}" "${!SLURM_@}" "${!PMI_@}" "${!TORCHELASTIC_@}"

# start NAME [VARIABLE=VALUE...] COMMAND...: in the background; leaves ./out.NAME, ./status.NAME.
start() {
    {
        status=0
        "${LIMIT[@]}" env "${@:2}" >"out.$1" 2>&1 || status=$?
        echo "$status" >"status.$1"
    } &
}

# start_ranks N COMMAND...: starts ranks N-1 down to 0, named by their numbers.
start_ranks() {
    local rank
    for ((rank = $1 - 1; rank >= 0; rank--)); do
        start "$rank" RANK="$rank" WORLD_SIZE="$1" "${@:2}"
    done
}

# Waits for all that was started, and gathers what they said in ./output.
collect() {
    wait
    cat out.* | tee output
}

# ended STATUS NAME...
ended() {
    local name
    for name in "${@:2}"; do
        [ "$(cat "status.$name")" = "$1" ] || fail "$name ended with $(cat "status.$name"), not $1"
    done
}

all_succeeded() {
    local files=(status.*)
    ended 0 "${files[@]#status.}"
}

# job N [VARIABLE=VALUE...] COMMAND...: N ranks on loopback, which must all succeed.
job() {
    new_port
    start_ranks "$@"
    collect
    all_succeeded
}

# among N FUNCTION [ARG...]: runs a function of the script on the first of N hosts. Needs
# tests/hosts/lib.sh. Of the script's variables, the function sees those that are exported.
among() {
    need_hosts
    on_hosts "$1" bash -ec "$(declare -p ENTER JOIN LIMIT PROGRAMS BUILD WORK; declare -f)"'; "$@"' - "${@:2}"
}

# spread "HOST-NUMBER..." [VARIABLE=VALUE...] COMMAND...: starts a rank on each.
spread() {
    local hosts rank
    read -ra hosts <<<"$1"
    for rank in "${!hosts[@]}"; do
        start "$rank" RANK="$rank" WORLD_SIZE="${#hosts[@]}" MASTER_ADDR=host1 \
            "$ENTER" "host${hosts[rank]}" env "${@:2}"
    done
}

# pg_mpi_program NAME: tests/pg/NAME.c, built to start this MPI.
pg_mpi_program() {
    mpi_program "pg/$1.c" -DWITH_MPI -I"$SRC/include" -L"$BUILD/.libs" -Wl,-rpath,"$BUILD/.libs" -lpg \
        ${PGTEST_SANITIZE:+"$PGTEST_SANITIZE"}
}
