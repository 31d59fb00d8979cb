#!/bin/bash
# Each guard, against a planted fault.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"
. "$SRC/tests/pg/lib.sh"

# Open MPI would otherwise take two seconds to end each stopped job.
export OMPI_MCA_odls_base_sigkill_timeout=0

ON_HOST='on [^ ,;]+'

faults() {
    mpi_program tools/faults.c -rdynamic -ldl
}

# stops RANKS REGEX CASE...: the job must stop, and say this.
stops() {
    fails shimmed -n "$1" "$(faults)" "${@:3}"
    says "$2"
}

verify_passes() {
    PGSHIM_VERIFY=1 shimmed -n 3 "$(mpi_program mpi/property.c)" 11 250 300000 >output
    checked_by shm
}

verify_stops() {
    PGSHIM_VERIFY=1 stops 2 "$@"
}

timeout_stops() {
    PGSHIM_TIMEOUT=0.25 stops "$1" "$2" steady_clock "${@:3}"
}

warns_and_goes_on() {
    PGSHIM_HANG_WARN=0.25 shimmed -n 3 "$(faults)" steady_clock late >output 2>&1
    says "warning: MPI_Allreduce \(call 1 on MPI_COMM_WORLD\) has waited [0-9.]+ s for rank 2 $ON_HOST$"
    says 'done: late'
    ran allreduce shm
}

watching_changes_nothing() {
    PGSHIM_TIMEOUT=100 shimmed -n 2 "$(mpi_program mpi/property.c)" 12 300 100000 tame >output
    ran_only '.*' shm
}

names_the_host() {
    need_hosts
    PGSHIM_TIMEOUT=0.25 fails placed '1 1 2 2' "$(faults)" steady_clock absent
    says 'has waited [0-9.]+ s for rank 3 on host2$'
}

# in_rank_order ENGINE [SETTING...]
in_rank_order() {
    export PGSHIM_REPRODUCIBLE=1 "${@:2}"
    shimmed -n 5 "$(mpi_program tools/rank_order.c)"
    ran_only '.*reduce.*' "$1"
    ran_only '.*scan' "$1|mpi-ordered"
}

in_rank_order_on_hosts() {
    need_hosts
    PGSHIM_REPRODUCIBLE=1 placed '1 2 1 2' "$(mpi_program tools/rank_order.c)"
    ran_only '.*reduce.*' shm+mpi
    ran_only '.*scan' shm+mpi
}

# Otherwise the cases above would prove nothing.
order_shows() {
    PGSHIM_ENGINE=mpi fails shimmed -n 5 "$(mpi_program tools/rank_order.c)"
    says 'WRONG.*element'
}

reproducible_is_right() {
    PGSHIM_REPRODUCIBLE=1 shimmed -n 3 "$(mpi_program mpi/property.c)" 13 300 700000 \
        allreduce reduce reduce_scatter reduce_scatter_block scan exscan alltoallw user >output
    checked_by shm
}

# requests_in_rank_order ENGINE [SETTING...]
requests_in_rank_order() {
    export PGSHIM_REPRODUCIBLE=1 "${@:2}"
    shimmed -n 5 "$(mpi_program tools/rank_order.c)"
    ran 'iallreduce|allreduce_init' "$1"
    ran_only '.*' "$1|mpi-ordered"
}

requests_verify() {
    PGSHIM_VERIFY=1 shimmed -n 3 "$(mpi_program mpi/property.c)" 14 400 300000 requests world >output
    checked_by shm
}

cannot_comply() {
    PGSHIM_REPRODUCIBLE=1 stops 2 'PGSHIM_REPRODUCIBLE: MPI_(Allreduce \(call 2|Iallreduce) .*unsupported type' \
        odd_integers odd_reals
}

# without_mpi SETTING PREFIX STATUS: rank 1 comes to a barrier only once rank 0 has complained.
without_mpi() {
    new_port
    mkdir held
    touch released
    start 0 RANK=0 WORLD_SIZE=2 "$1=0.1" SLOW_CLOCK=1 "$PROGRAMS/lifetime" hold
    start 1 RANK=1 WORLD_SIZE=2 "$1=0.1" SLOW_CLOCK=1 env -C held "$PROGRAMS/lifetime" hold
    await grep -qs 'has waited' out.0 out.1
    touch held/released
    collect
    says "$2: [a-z]+ on rank . of a group of 2 has waited [0-9.]+ s for rank . $ON_HOST"
    ended "$3" 0
}

on_every_mpi() {
    check "VERIFY passes right results" verify_passes
    check "VERIFY finds a wrong sum, even where errors return" verify_stops \
        'PGSHIM_VERIFY: MPI_Allreduce \(call 1 on MPI_COMM_WORLD\): element (5 of the result is 0, but the serial SUM of double is 3|8197 of the result is 3, but the serial SUM of double is 0) to within' \
        wrong_sum
    check "VERIFY finds different collectives" verify_stops \
        'rank 0 calls MPI_Allreduce with 8 bytes of int64, MPI_SUM, but rank 1 calls MPI_Barrier' \
        other_collective
    check "HANG_WARN names the late rank, and the job goes on" warns_and_goes_on
    check "TIMEOUT sees a first call" timeout_stops 3 \
        "PGSHIM_TIMEOUT: MPI_Allreduce \(call 1 on MPI_COMM_WORLD\) has waited [0-9.]+ s for rank 2 $ON_HOST$" absent
    check "TIMEOUT works beside a pending MPI_Comm_idup" timeout_stops 3 \
        "MPI_Allreduce \(call 5 on MPI_COMM_WORLD\) has waited [0-9.]+ s for rank 2 $ON_HOST$" beside_idup absent
    check "VERIFY passes right requests" requests_verify
    check "TIMEOUT sees a wait for a request" as_requests nonblocking timeout_stops 3 \
        "PGSHIM_TIMEOUT: MPI_Iallreduce \(on MPI_COMM_WORLD\) has waited [0-9.]+ s for rank 2 $ON_HOST$" absent
    check "TIMEOUT changes no route" watching_changes_nothing
    check "REPRODUCIBLE stops a sum of reals that it lacks, but not of integers" cannot_comply
}

# These take the same way on every MPI.
on_one_mpi() {
    check "VERIFY finds a wrong copy" verify_stops \
        "byte (46 .* rank 0 is 0x00, but that rank sent 0xf8|65582 .* is 0xf8, but that rank sent 0x00)" wrong_copy
    check "VERIFY finds a wrong block" verify_stops \
        "MPI_Scatter .*the 131072 bytes of data from the communicator's rank 0 are not those" wrong_block
    check "VERIFY finds a wrong scan" verify_stops 'MPI_Exscan .*element (5|8197) of the result' wrong_scan
    check "VERIFY finds a wrong operand of a user's op" verify_stops \
        "MPI_Exscan .*from the communicator's rank . are not those" wrong_operand
    check "VERIFY finds a block with no room" verify_stops \
        'rank 1 calls MPI_Gatherv and sends a block of 4 bytes, but rank 0 .* room for 0' no_room
    check "VERIFY finds different counts" verify_stops 'rank 0 .* 24 bytes.*rank 1 .* 0 bytes' other_count
    check "VERIFY finds different ops" verify_stops 'rank 0 .*MPI_SUM, but rank 1 .*MPI_MAX' other_op
    check "VERIFY finds different roots" verify_stops 'root 0, but rank 1 .* root 1' other_root
    check "VERIFY finds different shares" verify_stops \
        'rank 0 has 4 bytes in block 0, but rank 1 has 8' other_shares
    check "TIMEOUT blames no rank that has done its part" timeout_stops 3 \
        "MPI_Reduce .* for rank 2 $ON_HOST$" absent_from_reduce
    check "TIMEOUT sees a Gather" timeout_stops 3 "MPI_Gather .* for rank 2 $ON_HOST$" absent_from_gather
    check "TIMEOUT shows a rank in MPI_Finalize" timeout_stops 2 \
        "MPI_Barrier .* for rank 1 $ON_HOST; rank 1 is waiting in MPI_Finalize" leaves_early
    check "TIMEOUT shows both sides of a deadlock" timeout_stops 2 \
        'MPI_Allreduce \(call 2 on "solver" of ranks 0-1\) .* rank 1 is waiting in MPI_Barrier \(call 1 on MPI_COMM_WORLD|MPI_Barrier .* rank 0 is waiting in MPI_Allreduce \(call 2 on "solver"' \
        crossed
    check "TIMEOUT stops different collectives before they hang in stock MPI" timeout_stops 2 \
        'rank 0 calls MPI_Allreduce .* but rank 1 calls MPI_Barrier' other_collective
    check "TIMEOUT names the host" names_the_host
    check "REPRODUCIBLE sums in rank order" in_rank_order shm
    check "REPRODUCIBLE over TCP" in_rank_order tcp PGSHIM_ENGINE=tcp PG_CHUNK_BYTES=10000
    check "REPRODUCIBLE with no engine" in_rank_order mpi-ordered PGSHIM_SHM_MAX=0
    check "REPRODUCIBLE on two hosts" in_rank_order_on_hosts
    check "VERIFY finds a request's wrong sum" as_requests nonblocking verify_stops \
        'PGSHIM_VERIFY: MPI_Iallreduce: element (5|8197) of the result' wrong_sum
    check "VERIFY finds a request's wrong copy" as_requests persistent verify_stops \
        'PGSHIM_VERIFY: MPI_Bcast_init: byte (46|65582) ' wrong_copy
    check "REPRODUCIBLE sums requests in rank order" reported as_requests nonblocking requests_in_rank_order shm
    check "REPRODUCIBLE with requests and no engine" \
        reported as_requests nonblocking requests_in_rank_order mpi-ordered PGSHIM_SHM_MAX=0
    check "REPRODUCIBLE with persistent requests" reported as_requests persistent requests_in_rank_order shm
    check "REPRODUCIBLE stops a request that it lacks" as_requests nonblocking cannot_comply
    check "stock MPI sums in another order" order_shows
    check "REPRODUCIBLE is right for every type and op" reproducible_is_right
}

check "HANG_WARN in a group without MPI" without_mpi PGSHIM_HANG_WARN warning 0
check "TIMEOUT in a group without MPI" without_mpi PGSHIM_TIMEOUT PGSHIM_TIMEOUT 1
each_mpi on_every_mpi
MPI_LIST=${MPI_LIST%% *} each_mpi on_one_mpi
finish
