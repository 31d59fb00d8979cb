# shellcheck shell=bash
# Jobs of tests/rdma/cases.c. Source after tests/rdma/lib.sh.

# job [VARIABLE=VALUE...] RANKS CASE [ARGUMENT...]: leaves the output in ./output, and no RNR.
# RNR_MAY_RISE is for jobs in which Soft-RoCE cannot transmit a READ reply: it counts that as RNR.
job() {
    local settings=() status=0 rnr_before
    count_rnr && rnr_before=$RNR
    while [[ $1 == *=* ]]; do settings+=("$1") && shift; done
    timeout -k 5 "${PGTEST_TIMEOUT:-240}" env "${settings[@]}" "${LAUNCHER[@]}" "$DRIVER" "$@" \
        >output 2>&1 || status=$?
    echo "$(<output)"
    count_rnr
    ((RNR == rnr_before)) || [ -n "${RNR_MAY_RISE:-}" ] || fail "$((RNR - rnr_before)) RNR events"
    return $status
}
LAUNCHER=()

# Root may lock any amount.
limit_locked_memory() {
    ulimit -l "$1"
    ((EUID != 0)) || LAUNCHER=(setpriv --bounding-set=-ipc_lock --inh-caps=-ipc_lock)
}
