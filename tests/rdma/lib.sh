# shellcheck shell=bash
# Scripts that need verbs: on this machine's card, or else in the guest. Source after tests/lib.sh.

DRIVER=$BUILD/tests/rdma/cases

has_card() {
    "$DRIVER" 1 open hardware 2>&1 | grep -q ': open$'
}

# enter_verbs COMMAND...: returns on a machine with a card, and in the guest. Anywhere else, it
# runs COMMAND in the guest and ends the script.
enter_verbs() {
    local name passed=()
    if [ -n "${PGTEST_IN_GUEST:-}" ]; then
        export PGTEST_RDMA_DEVICES="rxe0 rxe1"
        return
    fi
    [ -x "$DRIVER" ] || give_up "built without verbs headers (libibverbs-dev)"
    ! has_card || return 0
    [ "$(uname -m)" = x86_64 ] || give_up "no RDMA card, and the Soft-RoCE guest is for x86-64"
    for name in qemu-system-x86_64 busybox cpio apt-get rdma; do
        PATH=$PATH:/usr/sbin command -v "$name" >/dev/null ||
            give_up "no RDMA card, and the Soft-RoCE guest needs $name (scripts/packages/test.txt)"
    done
    # shellcheck disable=SC2086 # a list of names
    for name in "${!PGTEST_@}" ${PGTEST_PASS:-}; do passed+=("$name=${!name}"); done
    RXE_TIMEOUT=${RXE_TIMEOUT:-900} "$SRC/tests/harness/rxe-guest" \
        env "${passed[@]}" PGTEST_BUILD="$BUILD" PGTEST_IN_GUEST=1 "$@"
    exit
}

give_up() {
    echo "1..0 # SKIP $*"
    exit 0
}

# For the cases that change the devices or the network, or that need two devices.
need_guest() {
    [ -n "${PGTEST_IN_GUEST:-}" ] || skip "only in the Soft-RoCE guest"
}

# Sets RNR to the events that all devices have counted. It is empty if they count none.
count_rnr() {
    local file events
    RNR=
    for file in /sys/class/infiniband/*/ports/*/hw_counters/{*rnr*,out_of_buffer}; do
        if [ -r "$file" ] && read -r events <"$file"; then RNR=$((RNR + events)); fi
    done
}

# until_the_end COMMAND: runs COMMAND when the case ends.
until_the_end() {
    # shellcheck disable=SC2064 # expanded now
    trap "$1" EXIT
}

# await_port DEVICE FILE REGEX: the kernel tells a port of its interface's changes in the background.
await_port() {
    PGTEST_TIMEOUT=${PGTEST_TIMEOUT:-240} await grep -qs -- "$3" "/sys/class/infiniband/$1/ports/1/$2"
}

# The MPIs keep to loopback, so that only pgshim feels what happens to the fabric.
prepare_mpi() {
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_osc=^ucx
    export OMPI_MCA_mpi_yield_when_idle=1 UCX_TLS=self,tcp UCX_NET_DEVICES=lo
    export PGSHIM_HANDSHAKE_TIMEOUT=0 PGSHIM_RDMA_REGISTER_MIN=64k PGTEST_TIMEOUT=${PGTEST_TIMEOUT:-400}
}

# on_named_hosts RANKS RANKS-PER-HOST PROGRAM [ARG...]
on_named_hosts() {
    unshare --uts true || skip "made-up hosts need root"
    set -o pipefail
    shimmed -n "$1" "$SRC/tests/rdma/as-host" "$2" "$BUILD/tests/out/$MPI/$3" "${@:4}" 2>&1 |
        tee output
}

# all_say COUNT REGEX: exactly so many lines of ./output match.
all_say() {
    (($(grep -Ec -- "$2" output) == $1)) || fail "not $1 lines say: $2"
}

# figures RANKS...: what scripts/bench-rdma prints.
figures() {
    local ranks counters=() rnr_before
    count_rnr && rnr_before=$RNR
    if [ -n "${PGTEST_IN_GUEST:-}" ]; then
        # Neighbours are on different devices, so every packet crosses the veth pair once.
        counters=(/sys/class/net/rail[01]/statistics/tx_bytes)
        # An emulated call outlasts the default timer, and Soft-RoCE then repeats READs.
        local -x PGSHIM_RDMA_TIMEOUT=3600
    fi
    for ranks; do
        timeout 600 "$BUILD/tests/rdma/figures" "$ranks" wire "${counters[@]}"
    done
    timeout 600 "$BUILD/tests/rdma/figures" 2 eager
    count_rnr
    [ -z "$RNR" ] || echo "RNR events in the devices' counters: $((RNR - rnr_before))"
}
