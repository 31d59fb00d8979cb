#!/bin/bash
# Shared memory that is scarce, denied or abandoned.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

# unavailable MESSAGE-REGEX CASE...: all ranks fall back together, or stop if shm is forced.
unavailable() {
    reported run 2 memory "${@:2}"
    ran_only '.*' mpi 'shared memory unavailable'
    says_nothing_of pgshim
    PGSHIM_ENGINE=shm fails shimmed -n 2 "$(mpi_program mpi/memory.c)" "${@:2}"
    says "pgshim.*$1"
}

full_dev_shm() {
    not_on_intel "dies of SIGBUS at its first large message, such as the report's"
    unavailable /dev/shm fill_dev_shm small_work
}

# MPI finds room, but pgshim may take none.
crowded_at_start() {
    fallocate -l 33M /dev/shm/crowd
    unavailable /dev/shm small_work
}

small_files_on_rank_1() {
    local program
    program=$(mpi_program mpi/memory.c)
    local job=(-n 1 "$program" small_work : -n 1 prlimit --fsize=65536 "$program" small_work)
    mpi_on_loopback
    [[ $(stock "${job[@]}" 2>&1) != *'File size limit'* ]] || skip "this MPI needs larger files itself"
    passes shimmed "${job[@]}"
    ran_only '.*' mpi 'shared memory unavailable'
}

# starved_threads RANKS CAP-KIB: the cap holds the buffers of one thread a rank.
starved_threads() {
    PGSHIM_SHM_MAX=${2}K PGSHIM_LOG=info on_shm "$1" threads one_is_stuck at_once
    says 'shared memory is full'
}

room_is_left_for_mpi() {
    run 2 memory many_communicators_then_messages
    ran allreduce shm
    ran allreduce mpi 'shared memory unavailable'
}

# For ranks so far apart that the MPI's own shared memory would fail.
mpi_on_loopback() {
    export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo PMIX_MCA_gds=hash
    export MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo FI_PROVIDER=tcp FI_TCP_IFACE=lo
    PGTEST_PRELOAD+=" $(hosts_preload)"
}

# As for two containers that share a host name and a network.
separate_dev_shm() {
    local program
    not_on_intel "cannot start like this"
    program=$(mpi_program mpi/memory.c)
    mpi_on_loopback
    # shellcheck disable=SC2016 # the inner shell expands it
    passes shimmed -n 1 "$program" work : -n 1 unshare --mount \
        sh -c 'mount -t tmpfs tmpfs /dev/shm && exec "$0" work' "$program"
    counted 36 '.*' '.*'
    counted 0 '.*' shm
}

single_copy_denied() {
    export PGSHIM_SINGLE_COPY_MIN=4K OMPI_MCA_btl_vader_single_copy_mechanism=none UCX_TLS=^cma
    PGTEST_PRELOAD+=" $(hosts_preload)" # without single copy, UCX also connects over TCP
    PGSHIM_LOG=info on_shm 2 memory "$@"
    says 'cannot copy between processes'
}

# Each rank is process 1 of its own namespace, with the same addresses: a copy "from the peer" would
# succeed, and read the rank itself.
separate_process_ids() {
    setarch -R true || skip "address randomisation cannot be switched off"
    mpi_on_loopback
    PGSHIM_SINGLE_COPY_MIN=4K PGSHIM_LOG=info passes shimmed -n 2 unshare --pid --fork --kill-child \
        setarch -R "$(mpi_program mpi/memory.c)" work
    ran_only '.*' shm
    says 'cannot copy between processes'
}

# killed RANK...: the job ends, and /dev/shm is empty again.
killed() {
    local job rank pids=()
    keep_mpi_files_here
    fails shimmed -n 2 "$(mpi_program mpi/memory.c)" run_until_killed &
    job=$!
    until [ -L pid.0 ] && [ -L pid.1 ]; do
        kill -0 $job
        sleep 0.05
    done
    for rank; do pids+=("$(readlink "pid.$rank")"); done
    kill -9 "${pids[@]}"
    wait $job
    says_nothing_of WRONG
    rm -f /dev/shm/mpich_shm_* # MPICH 5 leaves its own, and cannot be told another place
    dev_shm_empties
}

cap_too_small() {
    PGSHIM_SHM_MAX=256K run 2 memory work
    says 'warning: PGSHIM_SHM_MAX is too small for shared memory among 2 ranks; it takes [0-9]+K'
    ran_only '.*' mpi
}

# No name is used, so there is none to collide on, and two jobs cannot meet.
two_jobs_at_once() {
    local job
    mkdir other
    mpi_program mpi/memory.c
    # Two of Open MPI's launchers race to make and remove a folder that they share.
    (cd other && TMPDIR=$PWD on_shm 2 memory work work work) &
    job=$!
    on_shm 2 memory work work work
    wait $job
}

all_cases() {
    check "300 live communicators take at most 4 MiB a rank" on_shm 2 memory live_communicators
    check "a stuck thread starves no other" starved_threads 2 752
    [ "$MPI_FAMILY" != openmpi ] || check "nor does it in a tree of two levels" starved_threads 9 800
    check "a cap that holds no buffers is named" cap_too_small
    check "a full /dev/shm" with_shm_of 64m full_dev_shm
    check "a /dev/shm that is half full at the start" with_shm_of 64m crowded_at_start
    check "a small /dev/shm keeps room for MPI" reported with_shm_of 64m room_is_left_for_mpi
    check "ranks with one host name and separate /dev/shm" with_shm_of 64m separate_dev_shm
    check "rank 1 may make only small files" reported small_files_on_rank_1
    check "rank 1 lowers its limits later" on_shm 2 memory work_with_limits_on_rank_1
    check "rank 1 is denied single copy" single_copy_denied deny_single_copy_on_rank_1 work
    check "single copy is denied later" single_copy_denied work deny_single_copy_on_rank_1 work
    check "ranks have separate process ids" with_shm_of 64m separate_process_ids
    check "kill -9 of one rank leaves nothing" with_shm_of 64m killed 0
    check "kill -9 of all ranks leaves nothing" with_shm_of 64m killed 0 1
    check "two jobs at once" two_jobs_at_once
}

each_mpi all_cases
finish
