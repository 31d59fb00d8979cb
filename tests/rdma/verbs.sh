#!/bin/bash
# The rdma engine over real verbs. Every case shares one boot of the guest. A case that needs a
# time limit to run out, or not to, belongs in failures.sh.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/rdma/lib.sh"
. "$SRC/tests/rdma/job.sh"
enter_verbs "$SRC/tests/rdma/verbs.sh"
export PGSHIM_RDMA_RAILS=1 # for the counts, unless a case says otherwise

eager_limit() {
    job 2 repeat bcast 8k 2
    all_say 2 ' 0 reads'
    job 2 repeat bcast 8193 2
    says ' [12] reads, largest 8193'
}

connects_once() {
    job 4 repeat allreduce 1M 1
    all_say 4 ' 1 queue pairs'
    job 4 repeat allreduce 8 3
    all_say 4 ' 1 queue pairs'
}

inline_sizes() {
    job 2 repeat allreduce 64 2
    all_say 2 ' 2 sends, 2 inline'
    job PGTEST_RDMA_INLINE=60 2 repeat allreduce 64 2
    all_say 2 ' 2 sends, 0 inline'
    job PGTEST_RDMA_INLINE=0 3 mixed 1 30 100k
    all_say 3 ' 0 inline'
}

message_limit() {
    need_guest
    # A reply of 2,048 packets can overflow the veth pair's queue.
    RNR_MAY_RISE=1 job PG_CHUNK_BYTES=1G 2 repeat bcast 9M 1
    says ': 2 sends, 2 inline, 0 reads' # a frame, and one offer
    says ': 1 sends, .* 2 reads, largest 8388608'
}

registers_each_time() {
    job PGSHIM_RDMA_REGISTER_MIN=128k 3 repeat allgather 300k 6
    all_say 3 ' 6 registrations'
}

stages_without_locked_memory() {
    limit_locked_memory 1536
    job PGSHIM_LOG=debug 3 repeat allreduce 3M 2
    says 'copying through staging memory: .*limit is 1536 KiB'
}

refuses_without_locked_memory() {
    limit_locked_memory 64
    job 3 open any
    all_say 3 'cannot register .* KiB more for RDMA: locked-memory limit is 64 KiB; raise ulimit -l'
}

fits_64k_when_tuned() {
    need_guest # a card's queues are locked memory too
    limit_locked_memory 64
    job PG_EAGER_MAX=512 PG_CHUNK_BYTES=4k PG_INFLIGHT=2 3 mixed 1 20 50k
}

one_rank_lacks_a_device() {
    local ours=${PGTEST_RDMA_DEVICES:-$(cd /sys/class/infiniband && printf '%s,' *)}
    job PGTEST_RDMA_DEVICES="${ours%% *} absent0" 3 open any
    all_say 3 'no usable RDMA port.* is not in PGSHIM_RDMA_DEVICE'
}

software_devices() {
    need_guest
    job PGTEST_RDMA_DEVICES= 2 open hardware any
    all_say 2 'rxe0:1 is a software device'
    all_say 2 'any: open$'
    job 2 open hardware
    all_say 2 ': open$'
    job PGTEST_RDMA_DEVICES= PGSHIM_RDMA_RAILS=2 UCX_IB_SL=5 UCX_IB_PKEY=junk 1 describe
    says 'partition 0xffff, service level 5, traffic class 106'
    says 'defaults: UCX_IB_SL=5, UCX_IB_PKEY=junk \(ignored\)'
    says 'rxe0:1, RoCE v2, 10 Gb/s, GID 1 \(::ffff:10.77.0.1\): chosen \(the first'
    says 'rxe1:1, .*: shares large transfers'
    says 'Under MPI, unless .*rxe0:1 is a software device'
}

unequal_mtus() {
    need_guest
    until_the_end 'ip link set rail1 mtu 4200'
    ip link set rail1 mtu 1500
    job 2 mixed 2 30 200k
}

gid_hole() {
    need_guest
    until_the_end 'ip address del 10.77.1.1/24 dev rail0; ip address add 10.77.0.1/24 dev rail0
        await_port rxe0 gids/1 :0a4d:0001'
    ip address add 10.77.1.1/24 dev rail0
    ip address del 10.77.0.1/24 dev rail0
    await_port rxe0 gids/2 :0a4d:0101
    await_port rxe0 gids/1 '^[0:]*$'
    job PGSHIM_LOG=info PGTEST_RDMA_DEVICES=rxe0 2 mixed 3 5 20k
    says 'GID 2 \(::ffff:10.77.1.1\)'
    job PGSHIM_RDMA_GID=1 2 open any
    all_say 2 'rxe0:1 is without a GID at index PGSHIM_RDMA_GID'
}

fabric_settings() {
    need_guest
    job PGSHIM_RDMA_PORT=1 PGSHIM_RDMA_GID=1 PGSHIM_RDMA_PKEY=0xffff UCX_IB_SL=3 \
        UCX_IB_TRAFFIC_CLASS=8 PGSHIM_RDMA_TRAFFIC_CLASS=104 2 mixed 4 10 50k
    all_say 2 'service level 3, class 104'
}

figures_hold() {
    not_sanitized "makes system calls of its own"
    [ -z "${PGTEST_IN_GUEST:-}" ] || two_rails
    figures 2 >output
    cat output
    if [ -n "${PGTEST_IN_GUEST:-}" ]; then
        says 'on the wire / optimum: 1\.0[01]'
        all_say 4 'device [01]: (4[5-9]|5[0-4])\..%'
    fi
    says 'by READ / optimum: 1\.0000'
    all_say 0 '^RNR.*: [^0]'
    says 'copied by the CPU: 160$' # a frame at each rank, and no data
    all_say 3 '(registrations|allocations|system calls): 0$'
}

small=(PG_EAGER_MAX=1k PG_CHUNK_BYTES=8k PGSHIM_RDMA_REGISTER_MIN=48k)

leaks_nothing() {
    not_sanitized "holds freed memory back"
    [ -z "${PGTEST_IN_GUEST:-}" ] || two_rails
    job 4 cycles 12
}

connects_at_last() {
    job PGTEST_RDMA_FLAKY="1 2 3" 2 open any any
    all_say 3 'refusal ., of queue pair 2'
    all_say 4 ': open$'
}

striped() {
    two_rails
    job "${small[@]}" PG_CHUNK_BYTES=80k 4 mixed 11 30 1M
    all_say 4 striped
    job PGSHIM_RDMA_REGISTER_MIN=0 2 shorter
    says '^rank 1: .* largest 131072'
}

unequal_hosts() {
    two_rails
    job PGTEST_RDMA_DEVICES="rxe0,rxe2 rxe1" 3 repeat allreduce 300k 1
    all_say 3 'on one port'
}

# A rank's first two queue pairs are the ring's, and the next two the ring's on the second rail.
rail_fails() {
    two_rails
    job PGTEST_RDMA_FLAKY="1 4" 3 repeat allreduce 300k 1
    all_say 3 'on one port'
    all_say 1 'RDMA goes on without rxe2:1'
    job PGTEST_RDMA_FLAKY="1 6" PG_EAGER_MAX=0 4 repeat allreduce 2M 1
    all_say 1 'RDMA goes on without rxe2:1'
}

rail_gives_way() {
    two_rails
    limit_locked_memory 2048
    job PGSHIM_LOG=info 2 repeat allreduce 100k 1
    all_say 2 'going on without rxe.:1: .*raise ulimit -l'
    all_say 2 'on one port'
}

check "one rank" job 1 mixed 1 20 10k
check "every threshold, 2 ranks" job 2 thresholds 1M
check "every threshold, 3 ranks" job "${small[@]}" 3 thresholds 1M
check "every threshold, 4 ranks" job "${small[@]}" 4 thresholds 100k
check "mixed calls, 7 ranks, on all equal ports" job PGSHIM_RDMA_RAILS=4 7 mixed 7 40 300k
check "nothing eager, chunks of 1 byte" job PG_EAGER_MAX=0 PG_CHUNK_BYTES=1 PG_INFLIGHT=1 3 mixed 8 30 200
check "everything eager" job PG_EAGER_MAX=1M PG_CHUNK_BYTES=1G 3 mixed 9 40 1M
check "64 odd chunks in flight, all registered" \
    job PG_EAGER_MAX=100 PG_CHUNK_BYTES=1001 PG_INFLIGHT=64 PGSHIM_RDMA_REGISTER_MIN=0 4 mixed 10 40 400k
check "SEND up to PG_EAGER_MAX, READ above" eager_limit
check "extra queue pairs are made once, at the first call" connects_once
check "inline up to what the device allows" inline_sizes
check "READs split at the device's message limit" message_limit
check "a root far ahead of its receivers" job 3 flood
check "no registration outlives its call" registers_each_time
check "staging where ulimit -l leaves no choice" stages_without_locked_memory
check "too little locked memory fails all ranks" refuses_without_locked_memory
check "64 KiB of locked memory is enough when tuned" fits_64k_when_tuned
check "one rank without a device fails all ranks" one_rank_lacks_a_device
check "software devices only when forced or named" software_devices
check "a team of some ranks" job 6 team
check "port, GID, partition, service level and class" fabric_settings
check "fork between calls" job 2 forks
check "ends with different MTUs" unequal_mtus
check "a hole in the GID table" gid_hole
check "a connection that times out is tried again" connects_at_last
# These add devices to the guest.
check "the wire, each rail, copies and a warm call cost what the docs say" figures_hold
check "opening and closing leaks nothing" leaks_nothing
check "two rails, registered and staged" striped
check "hosts with unequal numbers of ports" unequal_hosts
check "a rail that does not connect is dropped by all" rail_fails
check "a second rail gives way where locked memory is short" rail_gives_way
finish
