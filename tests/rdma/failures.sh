#!/bin/bash
# The rdma engine when peers stop or die, and when the network fails. These cases meet short time
# limits. A card keeps them whatever its host does, and the guest has a clock that load cannot outrun.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/rdma/lib.sh"
. "$SRC/tests/rdma/job.sh"

# Compiling in the guest would be slow.
[ -z "$MPI_LIST" ] || [ -n "${PGTEST_IN_GUEST:-}" ] || each_mpi mpi_program rdma/handler.c >/dev/null
RXE_ACCEL=steady enter_verbs "$SRC/tests/rdma/failures.sh"

raise_link() {
    ip link set rail1 up
    await_port rxe0 state ACTIVE
    await_port rxe1 state ACTIVE
    await_port rxe1 gids/1 :0a4d:0002
}

impair() {
    need_guest
    until_the_end 'tc qdisc del dev rail0 root; tc qdisc del dev rail1 root'
    tc qdisc add dev rail0 root netem "$@"
    tc qdisc add dev rail1 root netem "$@"
}

# lost_rank_1 COUNT [CAUSE]: so many ranks failed. The first names rank 1, and another may instead
# name one that had failed and gone before its word arrived.
lost_rank_1() {
    all_say "$1" 'failed: RDMA to rank . on .* failed, seen from rank'
    says "failed: RDMA to rank 1 on .*${2:-}"
}

killed_peer() {
    local seed
    for seed in 1 2 3; do
        job PGSHIM_RDMA_TIMEOUT=0.2 PGSHIM_RDMA_REGISTER_MIN=64k $((seed + 1)) fault $seed 400k
        lost_rank_1 $seed
    done
}

silent_root() {
    job PGSHIM_RDMA_TIMEOUT=0.2 4 silence
    lost_rank_1 3 ': no answer'
}

downed_link() {
    need_guest
    until_the_end raise_link
    RNR_MAY_RISE=1 job PGSHIM_RDMA_TIMEOUT=0.2 4 fault 1 100k 'ip link set rail1 down'
    all_say 4 'failed: RDMA to rank [0-3] on .* failed, seen from rank'
}

firewall() {
    impair loss 100%
    job PGSHIM_RDMA_TIMEOUT=0.2 3 open hardware hardware
    all_say 3 '^rank.*cannot reach rank . on .* by RDMA from rxe.*firewalls'
    all_say 1 'going on without RDMA: .*cannot reach'
    all_say 3 'an earlier group found RDMA blocked'
}

loss_and_delay() {
    impair delay 1ms 0.5ms loss 1%
    job PGSHIM_RDMA_TIMEOUT=0.4 3 mixed 5 60 100k
}

leaves_early() {
    [ -z "${PGTEST_IN_GUEST:-}" ] || impair delay 2ms loss 5%
    job PGSHIM_RDMA_TIMEOUT=0.4 2 leave 12
}

gives_up() {
    job 3 give-up
    says '^rank 0 failed: out of patience'
    all_say 2 'failed: rank 0 on .* gave up: out of patience'
}

sizes_differ() {
    job 2 mismatch 16 24
    all_say 2 'failed: .*rank 0 calls MPI_Allreduce with 16 bytes.*rank 1 calls MPI_Allreduce with 24 bytes'
}

connection_fails() {
    job PGSHIM_RDMA_RAILS=1 PGTEST_RDMA_FLAKY="2 4" 5 connect
    all_say 1 refusal
    all_say 5 'falls back: .*no RDMA route to rank .*unreachable'
}

never_connects() {
    job PGSHIM_RDMA_TIMEOUT=0.2 PGSHIM_RDMA_RAILS=1 PGTEST_RDMA_FLAKY="0 3 99" 4 connect
    all_say 7 refusal
    all_say 4 'falls back: .*no RDMA route to rank 2 .*timed out'
}

blocked_rail() {
    two_rails
    until_the_end 'tc qdisc del dev rail2 root'
    tc qdisc add dev rail2 root netem loss 100%
    RNR_MAY_RISE=1 job PGSHIM_RDMA_TIMEOUT=0.2 2 open any any
    all_say 4 ': open$'
    all_say 1 'RDMA goes on without rxe2:1'
}

downed_rail() {
    two_rails
    RNR_MAY_RISE=1 job PGSHIM_RDMA_TIMEOUT=0.2 2 fault 1 100k 'ip link set rail3 down'
    all_say 2 'failed: RDMA to rank . on .* failed, seen from rank .*\(rxe[23]:1\)'
}

error_handler() {
    need_guest
    prepare_mpi
    until_the_end raise_link
    PGSHIM_RDMA_TIMEOUT=0.4 on_named_hosts 4 2 rdma/handler 'ip link set rail1 down'
    all_say 4 'handled the error'
    all_say 4 'allreduce failed: .*RDMA to rank [02] on host[01] failed, seen from'
}

with_mpi() {
    [ "$MPI_FAMILY" = mpich ] || check "a downed link reaches every rank's error handler" error_handler
}

check "a stopped peer is no error" job PGSHIM_RDMA_TIMEOUT=0.4 3 slow
check "a rank that gives up tells the others" gives_up
check "sizes that differ are an error" sizes_differ
check "a killed peer" killed_peer
check "a killed peer that others only wait for" silent_root
check "loss and delay" loss_and_delay
check "closing neither waits for a peer nor loses data" leaves_early
check "a blocked path shows at set-up" firewall
check "a downed link" downed_link
check "a connection that fails returns on all ranks" connection_fails
check "a connection that always times out" never_connects
each_mpi with_mpi
# These add devices to the guest, and the last leaves one down.
check "a blocked second rail is dropped, and not tried again" blocked_rail
check "a second rail that goes down fails all ranks" downed_rail
finish
