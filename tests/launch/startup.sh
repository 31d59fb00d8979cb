#!/bin/bash
# MPI jobs that start from RANK and WORLD_SIZE, with no mpirun.
# shellcheck disable=SC2016 # inner shells expand these
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"

RANKS=$SRC/tests/launch/ranks

# Builds the C program, and gives the case a port and a temporary directory of its own.
prepare() {
    if [ "$MPI_FAMILY" = openmpi ] && ! grep -qs 'define HAVE_PMIX 1' "$BUILD/config.h"; then
        skip "built without PMIx's headers"
    fi
    [ "$MPI_FAMILY" != openmpi ] || not_under_tsan "cannot follow the PMIx server, a fork with threads"
    WORLD=$(mpi_program launch/world.c)
    mkdir tmp
    export PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM TMPDIR=$PWD/tmp
    export PGSHIM_JOB_ID=$PWD HOME=$PWD
    new_port
}

# start "PLACE..." COMMAND...: runs the ranks, and leaves their output in ./output. The pipe closes
# only when every process of the job is gone, and no file may outlive them.
start() {
    start_counting
    if [[ $1 != *host* ]]; then
        OMPI_MCA_btl_tcp_if_include=lo "$RANKS" "$@" 2>&1 | timeout "${PGTEST_TIMEOUT:-120}" cat >output
        find tmp -mindepth 1 >left
    else
        need_hosts
        PRELOAD=${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$(hosts_preload)$SHIM MASTER_ADDR=${1%% *} on_hosts 3 bash -c \
            '"$@" 2>&1 | cat >output; find tmp /run/hosts/host?/ -mindepth 1 >left' - "$RANKS" "$@"
    fi
    cat output
    [ ! -s left ] || fail "left behind: $(cat left)"
}

succeeds() {
    start "$@"
    says '^statuses:( 0)+$'
    ! grep -Ei 'pgshim|pmi' output || fail "the job was not quiet"
}

c_program() {
    prepare
    succeeds "$1" "$WORLD" identity messages neighbours collectives child
    says '^rank 0 of 1$' # the child
    ran allreduce "$2"
    ran allgather "$2"
}

# here_and_on_hosts COMMAND...
here_and_on_hosts() {
    succeeds '- - -' "$@"
    ran allreduce shm
    cp output here
    succeeds 'host2 host1 host2' "$@"
    ran allreduce shm+mpi
}

fortran() {
    local compiler=${MPICC%mpicc*}mpifort${MPICC##*mpicc}
    prepare
    "$compiler" -o app "$SRC/tests/launch/world.f90" || skip "needs $compiler with mpi_f08"
    here_and_on_hosts ./app
}

mpi4py() {
    local python=${PGTEST_PYTHON:-/usr/bin/python3} module
    prepare
    module=$("$python" -c 'import importlib.util as u; print(u.find_spec("mpi4py.MPI").origin)') ||
        skip "needs mpi4py for $python"
    built_for_this_mpi "$module" || skip "mpi4py is built for another MPI"
    here_and_on_hosts "$python" "$SRC/tests/launch/world.py"
}

petsc() {
    prepare
    need_petsc
    here_and_on_hosts "${PETSC[@]}"
    says "$PETSC_ANSWER" here
    says "$PETSC_ANSWER"
}

ends_all() {
    prepare
    VICTIM=$3 start "$1" "$WORLD" "$2"
    says "^statuses: $4\$"
    says "$5"
}

launcher_wins() {
    prepare
    RANK=5 WORLD_SIZE=9 shimmed -n 2 "$WORLD" size collectives >output
    says '^rank 1 of 2$'
    ran allreduce shm
}

world_of_one() {
    prepare
    start - "$WORLD" identity size
    says '^rank 0 of 1$'
    TMPDIR=$PWD OMPI_MCA_btl=self WORLD_SIZE=2 PGSHIM_ENV_INIT=off start - "$WORLD" size
    says '^rank 0 of 1$'
}

# Each would fail at once, were it taken for a job.
stray_variables() {
    local words variables
    prepare
    for words in RANK=-1 WORLD_SIZE=1 'RANK=-1 WORLD_SIZE=4' 'RANK=0 WORLD_SIZE=0' RANK=0 \
        'RANK=captain WORLD_SIZE=large'; do
        read -ra variables <<<"$words"
        OMPI_MCA_btl=self OMPI_MCA_pml=ob1 timeout 60 env "${variables[@]}" LD_PRELOAD="$PRELOAD" "$WORLD" size >output
        says '^rank 0 of 1$'
    done
}

# The ranks have met by then.
late_failure() {
    prepare
    [ "$MPI_FAMILY" = openmpi ] || skip "only Open MPI's start needs a directory"
    start '- -' env TMPDIR=/proc/absent "$WORLD" size
    says '^statuses: 1 1$'
    (($(grep -c 'PGSHIM_ENV_INIT=0' output) == 2))
}

bad_variables() {
    prepare
    WORLD_SIZE=two start - "$WORLD" size
    says 'WORLD_SIZE=two is not a whole number'
    says '^statuses: 1$'
    WORLD_SIZE=2 start -=2 "$WORLD" size
    says 'RANK.*2.*WORLD_SIZE'
    says '^statuses: 1$'
    fails timeout 60 env RANK=1 LD_PRELOAD="$PRELOAD" "$WORLD" size
    says 'PGSHIM_ENV_INIT=0.*WORLD_SIZE is not set'
}

# Rank 1 comes twice, and rank 2 only when one of those has been refused. Then rank 0 is left alone.
wrong_ranks() {
    prepare
    WORLD_SIZE=3 start '- - -=1 -=2' sh -c 'until [ "$RANK" != 2 ] || [ -e refused ]; do sleep 0.02; done
        "$0" size || { touch refused; exit 1; }' "$WORLD"
    says 'two processes have rank 1'
    says '^statuses: 0 (0 1|1 0) 0$'
    WORLD_SIZE=2 PGSHIM_CONNECT_TIMEOUT=0.2 start - "$WORLD" size
    says 'rank 1 of 2 never came'
    says '^statuses: 1$'
}

separate_homes() {
    prepare
    mkdir 0 1
    PGSHIM_CONNECT_TIMEOUT=0 start 'host1 host2' sh -c 'HOME=$PWD/$RANK exec "$0" size' "$WORLD"
    says 'cannot join rank 0 .*PGSHIM_TOKEN.*PGSHIM_TRUST_NETWORK=1'
    says 'rank 1 cannot join.*PGSHIM_TOKEN.*PGSHIM_TRUST_NETWORK=1'
    says '^statuses: 1 1$'
}

all_cases() {
    check "C on one host" c_program '- - - -' shm
    check "C on uneven, interleaved hosts" c_program 'host1 host2 host1 host3 host1' shm+mpi
    check "Fortran" reported fortran
    check "mpi4py" reported mpi4py
    check "PETSc" reported petsc
    check "MPI_Abort ends every rank with its code" ends_all '- - -' aborted 1 '7 7 7' 'MPI_Abort'
    check "a rank that exits early ends the others" ends_all '- - -' exited 2 '1 1 0' 'rank 2 died'
    check "the death of rank 0 leaves nothing behind" \
        ends_all 'host1 host1 host2 host2' killed 0 '137( ([1-9]|[1-9][0-9]|1[3-9][0-9])){3}' 'rank 0 died'
    check "a forked child does not hide the death of rank 0" ends_all '- -' orphaned 0 '137 1' 'rank 0 died'
    check "hosts with separate homes are told what to set" separate_homes
    check "under mpirun, stray variables are ignored" launcher_wins
    check "a world of one" world_of_one
    check "bad variables are named" bad_variables
    check "a failure after the ranks have met names PGSHIM_ENV_INIT" late_failure
    check "a duplicate and a missing rank are named" wrong_ranks
}
each_mpi all_cases
MPI_LIST=${MPI_LIST##* } each_mpi check "values that mean no job are ignored" stray_variables
finish
