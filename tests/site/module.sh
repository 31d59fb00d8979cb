#!/bin/bash
# The modules, under Lmod. PGTEST_MODULE_INIT names another bash set-up, as Environment Modules'.
. "$(dirname "$0")/../lib.sh"

INIT=${PGTEST_MODULE_INIT:-/usr/share/lmod/lmod/init/bash}

start() {
    [ -f "$INIT" ] || skip "needs Lmod, at $INIT"
    not_sanitized "must come first in LD_PRELOAD"
    LIBRARY=$PWD/lib/libpgshim.so
    MAKEFLAGS='' make -s -C "$BUILD" install-modulefile modulefilesdir="$PWD/modules" libdir="$PWD/lib" bindir="$PWD/bin"
    mkdir lib
    ln -s "$SHIM" lib
    unset "${!_ModuleTable@}" "${!__LMOD@}" "${!__MODULES@}" LOADEDMODULES _LMFILES_ BASH_ENV
    export HOME=$PWD MODULEPATH=$PWD/modules
    # shellcheck source=/dev/null
    . "$INIT" || :
}

preload_is() {
    [ "${LD_PRELOAD-unset}" = "$1" ] || fail "LD_PRELOAD is '${LD_PRELOAD-unset}', not '$1'"
}

runs_a_job() {
    start
    module load pgshim-preload
    preload_is "$LIBRARY"
    reported stock -n 2 "$BUILD/pgshim-demo.$MPI" 1 8
    ran_only allreduce shm
    module unload pgshim-preload
    preload_is unset
}

beside_others() {
    start
    export LD_PRELOAD='libm.so.6 libdl.so.2'
    module load pgshim
    preload_is 'libm.so.6 libdl.so.2'
    module load pgshim-preload
    preload_is "libm.so.6 libdl.so.2:$LIBRARY"
    module unload pgshim
    [[ $PATH == "$PWD/bin:"* ]]
    module purge
    preload_is 'libm.so.6 libdl.so.2'
    [[ $PATH != *"$PWD/bin"* ]]
}

containers_go_without() {
    start
    export SINGULARITYENV_LD_PRELOAD=mine.so
    module load pgshim-preload
    [ "$APPTAINERENV_LD_PRELOAD $SINGULARITYENV_LD_PRELOAD" = ': mine.so' ]
    module unload pgshim-preload
    [ "${APPTAINERENV_LD_PRELOAD-unset} $SINGULARITYENV_LD_PRELOAD" = 'unset mine.so' ]
}

library_is_gone() {
    start
    rm "$LIBRARY"
    module load pgshim-preload 2>output
    says 'cannot preload .*missing'
    preload_is unset
}

MPI_LIST=${MPI_LIST%% *} each_mpi check "load, run a job on the engine, and unload" runs_a_job
check "beside another preload and the plain module, and purge" beside_others
check "containers do not inherit the preload" containers_go_without
check "a missing library is not preloaded" library_is_gone
finish
