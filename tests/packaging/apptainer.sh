#!/bin/bash
# Jobs of an ordinary user in Apptainer, on namespace hosts: see scripts/test-apptainer, which sets
# PREFIX (pgshim's), IMAGE and OLD_IMAGE, and makes the user `tester`.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/hosts/lib.sh
. "$SRC/tests/hosts/lib.sh"

chmod 755 "$WORK"
LIBRARY=$PREFIX/lib/libpgshim.so
TESTER_HOME=~tester
TESTER=(setpriv --reuid tester --regid users --clear-groups env -u OMPI_MCA_plm_rsh_agent "HOME=$TESTER_HOME")
WITH_SHIM=(--bind "$PREFIX:/opt/pgshim" --env LD_PRELOAD=/opt/pgshim/lib/libpgshim.so
    --env PGSHIM_REPORT=report.json --env PGSHIM_LOG=info --env PGSHIM_SINGLE_COPY_MIN=64K)
APP=(./property 1 200 2000000 world tame)

# job COMMAND...: as the user, on one host.
job() {
    prepare
    on_hosts 1 "${TESTER[@]}" "$@" >output 2>&1 || fail "$(cat output)"
}

prepare() {
    chown tester .
    [ -z "${MPI:-}" ] || cp "$(mpi_program mpi/property.c)" .
}

# each_rank OPTION...: mpirun outside, and a container for each rank.
each_rank() {
    job "$MPIRUN" -n 2 apptainer exec --bind "$PWD" --cwd "$PWD" "${WITH_SHIM[@]}" "$@" "$IMAGE" "${APP[@]}"
}

# served ENGINE RANKS
served() {
    checked_by "$1"
    (($(jq .ranks report.json) == $2))
}

with_one_copy() {
    served shm 2
    grep 'cannot copy between processes' output | diff /dev/null -
}

only_open_mpi() {
    [ "$MPI_FAMILY" = openmpi ] || skip "stock MPICH over UCX needs its ranks in one user namespace"
}

shared_namespaces() {
    each_rank --sharens "$@"
    with_one_copy
}

in_an_instance() {
    # shellcheck disable=SC2016 # the inner shell expands these
    job sh -ec 'apptainer instance start --bind "$1:/opt/pgshim" "$2" one; shift 2; "$@"' sh "$PREFIX" "$IMAGE" \
        "$MPIRUN" -n 2 apptainer exec "${WITH_SHIM[@]:2}" instance://one "${APP[@]}"
    with_one_copy
}

mpirun_inside() {
    job apptainer exec --bind "$PWD" --cwd "$PWD" "${WITH_SHIM[@]}" "$@" "$IMAGE" "$MPIRUN" -n 2 "${APP[@]}"
    with_one_copy
}

own_namespaces() {
    only_open_mpi
    each_rank "$@"
    served shm 2
    says 'cannot copy between processes'
}

own_process_ids() {
    # Open MPI's own shared memory crashes here, with or without pgshim.
    OMPI_MCA_btl=self,tcp own_namespaces --pid
}

own_dev_shm() {
    only_open_mpi
    each_rank --contain
    (($(jq .hosts report.json) == 2))
    says "^checked $(calls '.*' '.*') calls"
}

# It drops the launcher's variables too, so each rank is a job of its own.
clean_environment() {
    each_rank --cleanenv
    (($(grep -c '^checked 200 calls' output) == 2 && $(jq .ranks report.json) == 1))
}

# The launcher must be root to reach the other host, and Open MPI's talks only to its own user.
on_two_hosts() {
    [ "$MPI_FAMILY" = mpich ] || skip "Open MPI's ranks cannot run as another user than mpirun"
    prepare
    cp "$(hosts_preload | tr -d :)" .
    on_hosts 2 "$MPIRUN" -n 4 -host host1:2,host2:2 "${TESTER[@]}" apptainer exec --sharens \
        --bind "$PREFIX:/opt/pgshim" --env "LD_PRELOAD=$PWD/no_disconnect.so:/opt/pgshim/lib/libpgshim.so" \
        --env PGSHIM_REPORT=report.json "$IMAGE" "${APP[@]}" allreduce bcast >output
    served shm+mpi 4
}

# from_the_host OPTION...: the preload comes with the environment.
from_the_host() {
    reported job "$PREFIX/bin/pgshim" run -- "$MPIRUN" -n 2 apptainer exec --sharens "$@" "$IMAGE" "${APP[@]}"
}

host_preload_seen() {
    from_the_host --bind "$PREFIX"
    served shm 2
}

host_preload_missing() {
    from_the_host --no-mount tmp --bind "$PWD"
    says 'libpgshim.so.* cannot be preloaded'
    says '^checked 400 calls'
    [ ! -e report.json ]
}

host_preload_kept_out() {
    export APPTAINERENV_LD_PRELOAD=:
    from_the_host
    says '^checked 400 calls'
    [ ! -e report.json ]
    each_rank --sharens
    served shm 2
}

older_glibc() {
    local command=(env LD_PRELOAD="$LIBRARY" apptainer exec --bind "$PREFIX" "$OLD_IMAGE" /bin/getconf GNU_LIBC_VERSION)

    prepare
    fails on_hosts 1 "${TESTER[@]}" "${command[@]}"
    says "GLIBC_.* not found .required by $LIBRARY"
    APPTAINERENV_LD_PRELOAD=: SINGULARITYENV_LD_PRELOAD=: job "${command[@]}" # as under the module
    says '^glibc 2.28'
    ! grep LD_PRELOAD output || fail "Apptainer speaks of the variables"
}

# libpg_on_two_hosts OPTION...
libpg_on_two_hosts() {
    local rank=("${TESTER[@]}" apptainer exec "$@" --bind "$PREFIX" "$IMAGE" "$PREFIX/bin/pg-bench" -c allreduce -s 8)

    prepare
    # shellcheck disable=SC2016 # the inner shell expands these
    WORLD_SIZE=2 MASTER_ADDR=host1 MASTER_PORT=29500 PGSHIM_CONNECT_TIMEOUT=5 on_hosts 2 sh -c \
        'RANK=1 /run/hosts/enter host2 "$@" & RANK=0 "$@" && wait $!' sh "${rank[@]}"
}

# The home directory lies in /tmp, which Apptainer would also mount.
libpg_needs_a_secret() {
    libpg_on_two_hosts >output
    says allreduce
    fails libpg_on_two_hosts --no-mount tmp --no-home
    says PGSHIM_TOKEN
    libpg_on_two_hosts --no-mount tmp --no-home --env PGSHIM_TOKEN="$(head -c 24 /dev/urandom | base32)" >output
    says allreduce
}

all_cases() {
    check "a container a rank, --sharens" shared_namespaces
    check "a container a rank, --sharens --contain --ipc" shared_namespaces --contain --ipc
    check "a container a rank, in one instance" in_an_instance
    check "a container a rank, on two hosts" on_two_hosts
    check "user namespaces of their own: two copies" own_namespaces
    check "--ipc: the same" own_namespaces --ipc
    check "--pid: the same" own_process_ids
    check "--contain: each rank is a host" own_dev_shm
    check "--cleanenv: each rank is a job" clean_environment
    check "mpirun inside" mpirun_inside
    check "mpirun inside, --containall" mpirun_inside --containall
    check "the host's preload serves an image that sees the file" host_preload_seen
    check "the host's preload leaves an image without the file on stock MPI" host_preload_missing
    check "APPTAINERENV_LD_PRELOAD keeps it out, and --env wins" host_preload_kept_out
}

each_mpi all_cases
check "an image with an older glibc needs the host's preload kept out" older_glibc
check "libpg on two hosts needs the home directory or a token" libpg_needs_a_secret
finish
