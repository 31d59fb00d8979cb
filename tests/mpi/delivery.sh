#!/bin/bash
# A collective does for the program's other messages what stock MPI's does, and no more than needed.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/hosts/lib.sh
. "$SRC/tests/hosts/lib.sh"
# shellcheck source=tests/fortran/lib.sh
. "$SRC/tests/fortran/lib.sh"

SENDS=(set_up read_before_wait arrive_while_sender_computes after_other_collectives)

# The report changes how ranks wait.
with_and_without_report() {
    "$@"
    ran barrier shm
    rm -f signal.* slept.*
    reported "$@"
    ran barrier shm
}

# spied RANKS CASE...
spied() {
    passes shimmed -n "$1" "$(mpi_program mpi/traffic.c "$SRC/tests/mpi/spy.c" -ldl)" "${@:2}"
    ran_only '.*' shm
}

over_tcp() {
    PGSHIM_ENGINE=tcp run 2 delivery "${SENDS[@]}" bsend_room_is_freed
    ran barrier tcp
}

on_two_hosts() {
    need_hosts
    placed "1 1 2" "$(mpi_program mpi/delivery.c)" set_up read_before_wait ranks_act_alike
    ran barrier shm+mpi
}

# It takes the sends and receives, and leaves us the collectives.
behind_a_tool() {
    c_library tool.so mpi/send_tool.c
    PGTEST_PRELOAD=$PWD/tool.so run 2 delivery "${SENDS[@]}"
    ran_only '.*' shm
}

fortran() {
    [ "$1" != USE_F08 ] || not_on_intel "has an mpi_f08 for Intel's compiler only"
    fortran_object "$1" traffic
    "$MPICC" -c -D_GNU_SOURCE -iquote "$SRC" "$SRC/tests/mpi/spy.c"
    mpifort -o app "$object" spy.o -ldl
    passes shimmed -n 2 ./app
}

# A probe runs no progress there.
over_psm2() {
    local program
    program=$(mpi_program mpi/progress.c)
    "${CC:-cc}" -shared -fPIC -D_GNU_SOURCE -o pretend.so "$SRC/tests/mpi/pretend_hfi1.c" -ldl
    mkdir -p hfi1_0/ports/1
    echo "4: ACTIVE" >hfi1_0/ports/1/state
    echo "5: LinkUp" >hfi1_0/ports/1/phys_state
    echo 16 | tee hfi1_0/nctxts >hfi1_0/nfreectxts
    export HFI_SYSFS_PATH=$PWD/hfi1_0 PSM2_DEVICES=self,shm OMPI_MCA_pml=cm OMPI_MCA_mtl=psm2
    stock -n 2 env LD_PRELOAD="$PWD/pretend.so" "$program" barrier_holds >output 2>&1 ||
        skip "this Open MPI does not run over PSM2 here"
    PGTEST_PRELOAD=$PWD/pretend.so run 2 progress nonblocking_collective pending_irecv
    ran_only '.*' shm
}

# A poll takes one message there. The stand-in has only the transport's name.
beside_smcuda() {
    echo 'char mca_btl_smcuda;' | "${CC:-cc}" -shared -fPIC -o pretend.so -x c -
    PGTEST_PRELOAD=$PWD/pretend.so spied 2 tiny_sends_need_stock_calls
}

all_cases() {
    check "sends and receives finish in a collective" \
        with_and_without_report run 2 delivery "${SENDS[@]}" bsend_room_is_freed one_sided_lands
    check "a few messages of each length arrive while their sender computes" \
        run 2 delivery set_up few_of_each_length
    check "a message that was passed on is found, and 3 ranks act alike" \
        with_and_without_report run 3 delivery passed_on_from_outside ranks_act_alike
    check "an Alltoall passes behind the messages of every pair" on_shm 4 delivery alltoall_passes_behind_all
    check "sends finish over tcp" over_tcp
    check "sends finish between hosts" on_two_hosts
    check "sends finish behind a tool that hides them" behind_a_tool
    check "stock MPI is left alone while nothing is under way" with_and_without_report \
        spied 2 every_ending every_send beside_a_standing_receive unequal_steps alone_does_nothing \
        idle_ranks_sleep needed_ranks_stay_awake
    check "a long wait makes no probe" spied 2 unexpected_messages_are_not_probed
    check "collectives with requests are counted right" spied 2 collectives_with_requests
    check "threads are counted right" spied 2 in_threads idle_ranks_sleep
    check "mpif.h is counted right" fortran MPIFH
    check "mpi_f08 is counted right" fortran USE_F08
    [ "$MPI_FAMILY" = openmpi ] || return 0
    check "tiny sends need no call of stock MPI" spied 2 tiny_sends_need_only_polls
    check "tiny sends beside smcuda need a call of stock MPI" beside_smcuda
    check "12 ranks act alike" on_shm 12 delivery ranks_act_alike
    check "pending operations finish over PSM2" over_psm2
}

each_mpi all_cases
finish
