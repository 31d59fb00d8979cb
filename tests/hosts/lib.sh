# shellcheck shell=bash
# Jobs on several hosts, which are namespaces of this machine. Source after tests/lib.sh.

HOSTS=$SRC/tests/harness/netns-hosts
# Races with stock MPI would make routes depend on time. tests/hosts/races.sh has a clock for them.
export PGSHIM_MEASURE=0

# Skips the case where namespaces cannot be made.
need_hosts() {
    local why
    [[ ${MPI:-} != ompi5 && ${MPI:-} != impi* ]] || skip "scripts/install-mpis keeps this MPI to one host"
    why=$(unshare --net --mount --pid --fork ip link add name probe type veth 2>&1) ||
        skip "namespace hosts need root and iproute2: $why"
}

# on_hosts N COMMAND...: runs COMMAND on the first of host1 to hostN, under a time limit.
on_hosts() {
    NETNS_TIMEOUT=${PGTEST_TIMEOUT:-120} "$HOSTS" "$@"
}

# shimmed_on N MPIRUN-ARG...: `shimmed` on N hosts.
shimmed_on() {
    start_counting
    on_hosts "$1" env LD_PRELOAD="${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$(hosts_preload)$SHIM" \
        "$MPIRUN" "${@:2}"
}

# placed "HOST-NUMBER..." PROGRAM [ARG...]: `shimmed`, with one rank on each host of the list.
placed() {
    local hosts options=(-machinefile hosts)
    read -ra hosts <<<"$1"
    printf 'host%s\n' "${hosts[@]}" >hosts
    [ "$MPI_FAMILY" != openmpi ] || options+=(--map-by seq)
    shimmed_on "$(printf '%s\n' "${hosts[@]}" | sort -n | tail -n 1)" "${options[@]}" \
        -n "${#hosts[@]}" "${@:2}"
}

# Whether a library is linked to the same MPI library as this MPI's programs.
built_for_this_mpi() {
    local libmpi
    libmpi=$(ldd "$(mpi_program mpi/property.c)" | awk '$1 ~ /^libmpi(ch)?\.so/ { print $3 }')
    ldd "$1" 2>/dev/null | awk '{ print $3 }' | xargs -r realpath -q | grep -qxF "$(realpath "$libmpi")"
}

# Sets PETSC to a command whose right answer is PETSC_ANSWER, or skips the case.
# shellcheck disable=SC2034 # for the callers
need_petsc() {
    local flags library
    read -ra flags < <(pkg-config --cflags --libs petsc) || skip "needs PETSc"
    library=$(pkg-config --variable=libdir petsc)
    library=$(find -L "$library" -maxdepth 1 -name 'libpetsc*.so' -print -quit)
    built_for_this_mpi "$library" || skip "PETSc is built for another MPI"
    PETSC=("$(mpi_program apps/laplace.c "${flags[@]}")" -n 40 -reps 10 -ksp_type cg -pc_type jacobi)
    PETSC_ANSWER='^its 85 err 4.256e-10$'
    export OPENBLAS_NUM_THREADS=1
}
