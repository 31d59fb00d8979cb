#!/bin/bash
# Whole programs over real verbs: under mpirun with the preload, and through pg.h.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/pg/lib.sh"
. "$SRC/tests/rdma/lib.sh"

# Compiling in the guest would be slow.
compile() {
    hosts_preload >/dev/null
    mpi_program mpi/property.c >/dev/null
}
[ -z "$MPI_LIST" ] || [ -n "${PGTEST_IN_GUEST:-}" ] || each_mpi compile
enter_verbs "$SRC/tests/rdma/programs.sh"
prepare_mpi

forced() {
    set -o pipefail
    PGSHIM_ENGINE=rdma shimmed -n "$1" "$BUILD/tests/out/$MPI/mpi/property" "$1" 80 200000 nine |
        tee output
    # A communicator of one rank needs no network, and counts as shm.
    checked_by 'rdma|shm'
    (($(calls '.*' rdma) > $(calls '.*' shm)))
}

two_levels() {
    on_named_hosts 3 2 mpi/property 5 120 400000 world tame nine
    says '^checked'
    for collective in allreduce bcast barrier reduce 'reduce_scatter.*' 'allgather.*'; do
        ran "$collective" shm+rdma
    done
    # Only the world is connected from the start.
    on_named_hosts 3 2 mpi/property 5 60 4000 tame nine
    says '^checked'
    ran '.*' shm+mpi
}

software_is_not_chosen() {
    need_guest
    PGTEST_RDMA_DEVICES='' on_named_hosts 3 2 mpi/property 6 5 1000 world tame allreduce
    says '^checked'
    ran allreduce shm+mpi
}

with_mpi() {
    if [ "$MPI_FAMILY" = mpich ]; then
        PGTEST_PRELOAD="$PGTEST_PRELOAD $(hosts_preload)" check "PGSHIM_ENGINE=rdma, 2 ranks" forced 2
        return
    fi
    check "PGSHIM_ENGINE=rdma, 3 ranks" forced 3
    check "shm+rdma on uneven hosts" two_levels
    check "auto leaves a software device alone" software_is_not_chosen
}

check "the ring API of pg.h" \
    job 3 LIST="localhost localhost localhost" "$PROGRAMS/collectives" - rdma 3000
each_mpi with_mpi
finish
