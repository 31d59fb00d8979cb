#!/bin/bash
# The preload and the settings reach the ranks of other hosts, whatever else mpirun is told.
# shellcheck disable=SC2016 # the ranks expand these
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/hosts/lib.sh"

export PGSHIM_RDMA_SL=3 PG_INFLIGHT=5 MINE=mine OTHER=other

# Writes ./show, a rank that prints its label and what it was given.
prepare() {
    need_hosts
    printf '%s\n' '#!/bin/sh' 'grep -q libpgshim /proc/$$/maps && loaded=loaded' \
        'echo "$1 $(hostname) ${loaded:-stock} [$PGSHIM_RDMA_SL $PG_INFLIGHT] [$MINE] [$OTHER]"' \
        'echo "$1 job <$PGSHIM_JOB_ID>"' >show
    chmod +x show
}

open_mpi() {
    [ "$MPI_FAMILY" = openmpi ] || skip "this launcher forwards everything by itself"
    prepare
}

# arrived LABEL [MINE]: that rank ran on host2, with the shim, the settings, and nothing unasked.
arrived() {
    says "^$1 host2 loaded \[3 5\] \[${2:-}\] \[\]\$"
}

every_context() {
    prepare
    local text='a "b" $(touch here); `c` \ *'
    printf 'host2\nhost2\nhost2\n' >hosts
    PGSHIM_JOB_ID=$text shimmed_on 2 -machinefile hosts -n 2 ./show a : -n 1 ./show b >output
    says '^a host2 loaded \[3 5\]'
    says '^b host2 loaded \[3 5\]'
    [ "$(grep -cF "job <$text>" output)" = 3 ] || fail "a setting was changed: $(cat output)"
    APPTAINERENV_LD_PRELOAD=: shimmed_on 2 -machinefile hosts -n 1 printenv APPTAINERENV_LD_PRELOAD >output
    says '^:$'
}

own_x() {
    open_mpi
    shimmed_on 2 -H host2:2 -n 1 -x MINE ./show a : -H host2:2 -n 1 -x PG_INFLIGHT=7 ./show b >output
    says '^a host2 loaded \[3 [57]\] \[mine\] \[\]$' # version 5 applies every -x to the whole job
    says '^b host2 loaded \[3 7\]'
}

app_file() {
    open_mpi
    printf '%s\n' '-H host2:2 -n 1 ./show a' '-H host2:2 -n 1 -x MINE ./show b' >apps
    shimmed_on 2 -H host2:2 --app apps >output
    arrived a '(mine)?'
    arrived b mine
}

own_list() {
    open_mpi
    mkdir .openmpi
    OMPI_MCA_mca_base_env_list=MINE shimmed_on 2 -H host2 ./show variable >output
    shimmed_on 2 --mca mca_base_env_list MINE=given -H host2 ./show option >>output
    echo '-x MINE=tuned' >tune
    shimmed_on 2 --tune "$PWD/tune" -H host2 ./show tune >>output
    arrived variable mine
    arrived option given
    arrived tune tuned
    echo 'mca_base_env_list = MINE=filed' >.openmpi/mca-params.conf
    NETNS_HOME=$PWD shimmed_on 2 -H host2 ./show file >>output
    arrived file '(filed)?' # version 5 does not forward from this file
}

relative_path() {
    open_mpi
    ln -s "${SHIM%/*}" lib
    SHIM=lib/libpgshim.so shimmed_on 2 -H host2 -wdir / "$PWD/show" relative >output
    LD_LIBRARY_PATH=$PWD/lib SHIM=libpgshim.so shimmed_on 2 -H host2 ./show bare >>output
    arrived relative
    arrived bare
}

# Each way of listing variables, and then the user's -x. The last job shows all command lines.
equals_signs() {
    open_mpi
    ln -s "${SHIM%/*}" n=4
    local SHIM=$PWD/n=4/libpgshim.so
    export PGSHIM_JOB_ID='=a=$b;"c"' PGSHIM_TOKEN=c2VjcmV0IHRva2Vu==
    shimmed_on 2 -H host2 ./show plain >output
    OMPI_MCA_mca_base_env_list=MINE shimmed_on 2 -H host2 ./show listed >>output
    shimmed_on 2 -H host2 -x PGSHIM_JOB_ID=n=5 ./show own >>output
    arrived plain
    arrived listed mine
    [ "$(grep -cF "job <$PGSHIM_JOB_ID>" output)" = 2 ] || fail "a setting was changed: $(cat output)"
    says '^own job <n=5>$'
    shimmed_on 2 -H host2 sh -c 'printenv PGSHIM_TOKEN; cat /proc/[0-9]*/cmdline | tr "\0" " " >commands' >output
    says "^$PGSHIM_TOKEN\$"
    says 'orted|prted' commands
    fails grep c2VjcmV0 commands
}

declined() {
    open_mpi
    PGSHIM_FORWARD=0 shimmed_on 2 -H host2 ./show off >output
    says '^off host2 stock \[ \]'
    shimmed_on 2 -H host2 -x LD_PRELOAD=libm.so.6 ./show replaced >output 2>&1
    says '^replaced host2 stock'
    says 'warning: -x LD_PRELOAD=libm.so.6 replaces the preload'
}

cannot_forward() {
    open_mpi
    "$MPIRUN" --version | grep -q ') 4\.' || skip "only version 4 has this limit"
    echo '-x MINE=a$b' >tune
    shimmed_on 2 --tune "$PWD/tune" -H host1 ./show here >output 2>&1
    says '^here host1 loaded'
    says 'warning: cannot add to what mpirun forwards'
}

all_cases() {
    check "every application context gets the preload, and settings as they were typed" every_context
    check "the user's -x options still work, and win" own_x
    check "an app file" app_file
    check "the user's own list of variables, wherever it is given" own_list
    check "a preload with a relative path, or none" relative_path
    check "values that hold \"=\" arrive, and on no command line" equals_signs
    check "forwarding can be turned off, or overridden with a warning" declined
    check "a failure to forward gets a warning" cannot_forward
}
each_mpi all_cases
finish
