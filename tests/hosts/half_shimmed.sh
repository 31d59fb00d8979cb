#!/bin/bash
# A job in which only some ranks have the shim stops, with the cause and the fix.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"

export PGSHIM_HANDSHAKE_TIMEOUT=0.3

explained() {
    says 'pgshim.*without pgshim.*LD_PRELOAD'
    ! grep -q WRONG output || fail "a rank got our data"
}

# mixed CASE SHIMMED-BEFORE STOCK SHIMMED-AFTER: so many ranks, in this order.
mixed() {
    local program contexts=()
    program=$(mpi_program hosts/first_call.c)
    (($2 == 0)) || contexts+=(-n "$2" "$program" "$1" :)
    contexts+=(-n "$3" env -u LD_PRELOAD "$program" "$1")
    (($4 == 0)) || contexts+=(: -n "$4" "$program" "$1")
    fails shimmed "${contexts[@]}"
    explained
}

# Each host has a /dev/shm of its own.
host_lacks_the_file() {
    need_hosts
    printf '#!/bin/bash\ncp %q /dev/shm && LD_PRELOAD=/dev/shm/libpgshim.so exec %q "$@"\n' \
        "$SHIM" "$MPIRUN" >mpirun
    chmod +x mpirun
    MPIRUN=./mpirun fails placed '1 2 2' "$(mpi_program hosts/first_call.c)" duplicate
    explained
}

not_forwarded() {
    [ "$MPI_FAMILY" = openmpi ] || skip "this launcher forwards everything by itself"
    need_hosts
    PGSHIM_FORWARD=0 fails placed '1 2' "$(mpi_program hosts/first_call.c)" allreduce
    explained
}

all_cases() {
    local first
    for first in nothing wildcard short_iallreduce long_iallreduce; do
        check "a stock rank starts with: $first" mixed $first 1 1 0
    done
    check "rank 0 is the stock one" mixed allreduce 0 1 2
    check "a host lacks the file" host_lacks_the_file
    check "the preload is not forwarded" not_forwarded
}
each_mpi all_cases
finish
