#!/bin/bash
# The EasyBuild recipe, built from TARBALL by the `eb` on PATH: see scripts/test-easybuild.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=/dev/null
. /usr/share/lmod/lmod/init/bash

RECIPE=$SRC/packaging/easybuild/$(basename "$TARBALL" .tar.gz)-gompi-2025a.eb
export MODULEPATH='' EASYBUILD_PREFIX=$WORK/site EASYBUILD_SOURCEPATH=${TARBALL%/*}
export EASYBUILD_PARALLEL=${JOBS:-$(nproc)} EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES=1

# resolves NAME VERSION: EasyBuild's own recipes hold all that ours needs under that toolchain.
resolves() {
    eb "$RECIPE" --try-toolchain="$1,$2" --robot --dry-run >output
    says "module: pgshim/.*-$1-$2"
    says 'module: Jansson/'
}

builds() {
    eb "$RECIPE" --try-toolchain=gompi,system --robot="$SRC/tests/packaging/toolchain"
}

module_serves_a_job() {
    local MPI=openmpi MPICC=mpicc program

    module use "$EASYBUILD_PREFIX/modules/all"
    module load pgshim
    [[ $(command -v pgshim) == "$EBROOTPGSHIM/bin/pgshim" && -z ${LD_PRELOAD:-} ]]
    ldd "$EBROOTPGSHIM/bin/pgshim" | grep -F "$EBROOTJANSSON/"
    program=$(mpi_program mpi/property.c)
    reported timeout -k 5 "${PGTEST_TIMEOUT:-120}" pgshim run -- mpirun -n 2 "$program" 1 500 2000000 world >output
    checked_by shm
}

check "the recipe has EasyBuild's style" eb --check-style "$RECIPE"
for toolchain in gompi,2023b gompi,2024a gompi,2025a gompi,2025b iimpi,2025a; do
    check "its dependencies resolve under $toolchain" resolves "${toolchain%,*}" "${toolchain#*,}"
done
check "it builds, and passes its sanity checks" builds
check "its module serves a job" module_serves_a_job
finish
