#!/bin/bash
# libpg between namespace hosts.
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/hosts/lib.sh"
source "$SRC/tests/pg/lib.sh"
export PGSHIM_RDMA_DEVICE=absent

results() { # PLACES ENGINE [VARIABLE=VALUE...]
    spread "$1" "${@:3}" "$PROGRAMS/collectives" auto "$2"
    collect
    all_succeeded
}
check "two hosts use tcp" among 2 results "1 2" tcp PGSHIM_TCP_INTERFACE="ib9, ETH0"
check "several ranks a host use shm+tcp" among 3 results "1 2 1 3 2" shm+tcp PGSHIM_TOKEN=secret

misfits() {
    spread "1 2 1" "$PROGRAMS/misfits" auto shm+tcp
    collect
    all_succeeded
}
check "shm+tcp: blocks that do not fit" among 2 misfits

conformance() {
    spread "1 2 1" "$PROGRAMS/coordinator" bootstrap 3
    collect
    all_succeeded
}
check "conformance: bootstrap between hosts" among 2 conformance

ring() {
    local list="host2.cluster 10.78.0.3 HOST1"
    echo "10.78.0.2 host2.cluster" >>/etc/hosts
    for host in 1 2 3; do
        start $host /run/hosts/agent host$host cd "$PWD" ';' PGSHIM_RDMA_DEVICE=absent "LIST='$list'" \
            "$PROGRAMS/collectives" - tcp 3000
    done
    start 4 LIST="$list" "$ENTER" host4 "$PROGRAMS/collectives" - tcp
    collect
    ended 0 1 2 3
    says "rank 0 of 3" out.2
    says "warning: the ring uses TCP" out.2
    says "rank 1 of 3" out.3
    says "rank 2 of 3" out.1
    ended 1 4
    says "this host, host4, is not in the list" out.4
}
check "a ring finds ranks by name, short name and address" among 4 ring

# Each host also has a bridge with the same address, as Docker makes, and one that leads nowhere.
awkward_hosts() {
    for host in 1 2; do
        ip -n host$host link add docker0 up type bridge
        ip -n host$host address add 10.79.0.1/24 dev docker0
        ip -n host$host address add 10.80.$host.1/24 dev docker0
        ip netns exec host$host sh -c 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6' || :
    done
    echo "127.0.1.1 host1" >hosts.1
    # shellcheck disable=SC2016 # the inner shell expands it
    spread "1 2" sh -ec '[ $RANK = 1 ] || mount --bind hosts.1 /etc/hosts; exec env "$@"' - \
        PGSHIM_TCP_INTERFACE=docker0,eth0 "$PROGRAMS/lifetime" join
    collect
    all_succeeded
}
check "rank 0's name is 127.0.1.1, IPv6 is off, and some addresses are useless" among 2 awkward_hosts

# link_local ADDRESS [VARIABLE=VALUE...]: the hosts have only link-local addresses, on a link that
# leads nowhere and on one that joins them. That one's name and number differ between the hosts.
link_local() {
    local names=(- Left right)
    grep -qs . /proc/net/if_inet6 || skip "no IPv6"
    ip link add Left netns host1 index 21 type veth peer name right netns host2 index 22
    for host in 1 2; do
        ip -n host$host link delete eth0
        ip -n host$host link add stub index 20 type bridge
        for link in stub "${names[host]}"; do ip -n host$host link set "$link" addrgenmode none up; done
        ip -n host$host address add "fe80::$host/64" dev "${names[host]}" nodad
        ip -n host$host address add fe80::99/64 dev stub nodad
    done
    echo "fe80::1 first" >>/etc/hosts
    results "1 2" tcp MASTER_ADDR="$1" "${@:2}"
}
check "link-local addresses, by zone" among 2 link_local fe80::1%right
check "link-local addresses, by a name with no zone" among 2 link_local first

no_interface() {
    spread "1 2" PGSHIM_TCP_INTERFACE=ib9 "$PROGRAMS/lifetime" join
    collect
    ended 1 0 1
    says "PGSHIM_TCP_INTERFACE=ib9 names no interface" out.1
}
check "an unknown interface" among 2 no_interface

death() {
    spread "1 1 2 2" "$PROGRAMS/lifetime" death "$1"
    collect
    for rank in 0 1 2 3; do
        ((rank == $1)) || { ended 0 "$rank" && says "saw: .*rank $1" "out.$rank"; }
    done
}
check "shm+tcp: a leader dies" among 2 death 2
check "shm+tcp: a follower dies" among 2 death 3

cut_cable() {
    spread "1 2" PGSHIM_CONNECT_TIMEOUT=6 SLOW_CLOCK=1 "$PROGRAMS/lifetime" hold
    await test -e formed
    for host in 1 2; do ip netns exec host$host ss -Htln; done >listening
    ip -n host2 link set eth0 down
    touch released
    collect
    ended 1 0 1
    says "status -6: .*rank 1" out.0
    says "status -6: .*rank 0" out.1
    [ ! -s listening ] || fail "a port stayed open: $(cat listening)"
}
check "no port stays open, and a host that goes silent is given up" among 2 cut_cable

finish
