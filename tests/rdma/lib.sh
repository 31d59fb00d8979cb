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

# Gives each of the guest's two hosts a second device, on a veth pair of its own, until the guest ends.
two_rails() {
    need_guest
    export PGTEST_RDMA_DEVICES="rxe0,rxe2 rxe1,rxe3" PGSHIM_RDMA_RAILS=2
    [ ! -e /sys/class/infiniband/rxe3 ] || return 0
    local end
    ip link add rail2 mtu 4200 type veth peer name rail3 mtu 4200
    for end in 2 3; do
        echo 1 >"/proc/sys/net/ipv4/conf/rail$end/accept_local"
        ip address add "10.78.0.$end/24" dev "rail$end"
        ip link set "rail$end" up
    done
    for end in 2 3; do
        rdma link add "rxe$end" type rxe netdev "rail$end"
        await_port "rxe$end" gids/1 ":0a4e:000$end"
        await_port "rxe$end" state ACTIVE
    done
}

# Prints the library that makes mpirun's ranks heed PGTEST_RDMA_FLAKY (flaky.h), for PGTEST_PRELOAD.
# The first call compiles it, which would be slow in the guest.
flaky_preload() {
    local library=$BUILD/tests/out/flaky.so source=$SRC/tests/rdma/flaky.c flags
    if [ ! "$library" -nt "$source" ] || [ ! "$library" -nt "${source%c}h" ]; then
        read -ra flags < <(sed -n 's/^VERBS_CPPFLAGS = //p' "$BUILD/Makefile")
        mkdir -p "${library%/*}"
        "${CC:-cc}" -D_GNU_SOURCE -shared -fPIC -iquote "$SRC" "${flags[@]}" -o "$library.$$" "$source" \
            -Wl,--no-as-needed -l:libibverbs.so.1 -ldl || return
        mv "$library.$$" "$library"
    fi
    echo "$library"
}

# The MPIs keep to loopback, so that only pgshim feels what happens to the fabric.
prepare_mpi() {
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_osc=^ucx
    export OMPI_MCA_mpi_yield_when_idle=1 UCX_TLS=self,tcp UCX_NET_DEVICES=lo
    # On a card, UCX_NET_DEVICES would otherwise keep pgshim off it too.
    [ -n "${PGTEST_IN_GUEST:-}" ] || export PGSHIM_RDMA_DEVICE=all
    export PGSHIM_MEASURE=0 # or else routes would depend on time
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

# figures RANKS...: what scripts/bench-rdma prints, for one rail or after two_rails.
figures() {
    local ranks counters=() rnr_before
    count_rnr && rnr_before=$RNR
    if [ -n "${PGTEST_IN_GUEST:-}" ]; then
        # Neighbours are on different devices, so every packet crosses a veth pair once.
        counters=(/sys/class/net/rail[01]/statistics/tx_bytes)
        [[ $PGTEST_RDMA_DEVICES != *,* ]] || counters+=(/sys/class/net/rail[23]/statistics/tx_bytes)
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
