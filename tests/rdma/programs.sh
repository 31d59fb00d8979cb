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
    [ "$MPI_FAMILY" != openmpi ] || { flaky_preload && rigged_preload && mpi_program hosts/races.c -ldl; } >/dev/null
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

# measured SLOW: three hosts of one rank, on a rigged clock. Keeps the digest of their sums.
measured() {
    PGTEST_PRELOAD="$BUILD/tests/out/$MPI/hosts/rigged $PGTEST_PRELOAD" PGTEST_SLOW=$1 PGSHIM_MEASURE=1 \
        PGSHIM_LOG=info on_named_hosts 3 1 hosts/races digest_of_sums
    grep '^digest' output >>digests
}

faster_link_is_taken() {
    need_guest
    measured 'rdma large'
    says 'measured link of up to 4 KiB on 3 ranks: .* takes stock MPI$'
    says 'measured link of 1 MiB on 3 ranks: .* takes pgshim$'
    says '^rough allreduce: rdma$'
    measured rdma
    all_say 2 'measured link .* takes stock MPI$'
    says '^rough allreduce: mpi-link$'
    says '^small bcast: mpi$'
    on_named_hosts 3 1 hosts/races digest_of_sums
    says '^small bcast: rdma$'
    says "^$(sort -u digests | paste -s)$"
}

rounds_register_once() {
    PGTEST_PRELOAD="$PGTEST_PRELOAD $(flaky_preload)" PG_CHUNK_BYTES=32K PGSHIM_RDMA_RAILS=1 \
        PGSHIM_RDMA_REGISTER_MIN=16K on_named_hosts 4 2 hosts/races registers_once
    ran_only '.*' shm+rdma
}

# The third queue pair is the first beyond the ring.
late_failure_falls_back() {
    PGTEST_PRELOAD="$PGTEST_PRELOAD $(flaky_preload)" PGTEST_RDMA_FLAKY='0 3' PGSHIM_RDMA_RAILS=1 \
        PGSHIM_LOG=info on_named_hosts 4 1 mpi/property 6 5 1000 world tame allreduce
    says 'goes without RDMA: .*no RDMA route'
    checked_by mpi
}

with_mpi() {
    if [ "$MPI_FAMILY" = mpich ]; then
        PGTEST_PRELOAD="$PGTEST_PRELOAD $(hosts_preload)" check "PGSHIM_ENGINE=rdma, 2 ranks" forced 2
        return
    fi
    check "PGSHIM_ENGINE=rdma, 3 ranks" forced 3
    check "shm+rdma on uneven hosts" two_levels
    check "auto leaves a software device alone" software_is_not_chosen
    check "the faster link is taken, and no sum changes" faster_link_is_taken
    check "a call in several rounds registers memory once" rounds_register_once
    check "a connection that fails late is a joint fallback" late_failure_falls_back
}

check "the ring API of pg.h" \
    job 3 LIST="localhost localhost localhost" "$PROGRAMS/collectives" - rdma 3000
each_mpi with_mpi
finish
