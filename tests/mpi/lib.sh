# shellcheck shell=bash
# What the scripts of this folder share, on top of tests/lib.sh.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

# shellcheck disable=SC2034 # for the callers
COLLECTIVES=(allreduce reduce reduce_scatter reduce_scatter_block bcast allgather allgatherv
    alltoall barrier)
# shellcheck disable=SC2034 # for the callers
ALL_COLLECTIVES=("${COLLECTIVES[@]}" {,ex}scan alltoall{v,w} {gather,scatter}{,v}
    neighbor_{allgather{,v},alltoall{,v,w}})

# passes COMMAND...: COMMAND must succeed. Its output is left in ./output.
passes() {
    local status=0
    "$@" >output 2>&1 || status=$?
    cat output
    ((status == 0)) || fail "ended with status $status: $*"
}

# run RANKS NAME ARG...: tests/mpi/NAME.c must pass under the preload.
run() {
    local program
    program=$(mpi_program "mpi/$2.c")
    passes shimmed -n "$1" "$program" "${@:3}"
}

# on_shm RANKS NAME ARG...: the same, and shm must have taken every call.
on_shm() {
    run "$@"
    ran_only '.*' shm
}

# counted N COLLECTIVE ENGINE [REASON]: exactly N calls took this route, summed over ranks.
counted() {
    (($(calls "${@:2}") == $1)) || fail "'${*:2}' should match $1 calls in: $(counts)"
}

# says_nothing_of REGEX: ./output must hold no matching line.
says_nothing_of() {
    ! grep -Eq -- "$1" output || fail "the output should not say: $1"
}

# c_library NAME SOURCE [FLAG...]: builds tests/SOURCE as ./NAME with this MPI.
c_library() {
    "$MPICC" -shared -fPIC -D_GNU_SOURCE -iquote "$SRC" -o "$1" "$SRC/tests/$2" "${@:3}"
}

# each_ran_only ENGINE CALLS: there were that many calls of each of the nine, all on the engine.
each_ran_only() {
    local name
    ran_only '.*' "$1"
    for name in "${COLLECTIVES[@]}"; do
        (($(calls "$name" "$1") == $2)) || fail "not $2 calls of $name in: $(counts)"
    done
}

# warned_once REGEX: ./output has one line from pgshim, and it matches.
warned_once() {
    (($(grep -c '^pgshim' output) == 1)) || fail "not one warning in: $(cat output)"
    says "^pgshim.*$1"
}

# with_shm_of SIZE FUNCTION ARG...: runs a function of this script with an empty /dev/shm of its own.
with_shm_of() {
    local why user=()
    # Open MPI names its folder in /tmp after the user's id, so a mapped root would meet the real one's.
    ((EUID == 0)) || user=(--map-root-user env TMPDIR="$PWD")
    why=$(unshare --mount "${user[@]}" mount -t tmpfs tmpfs /dev/shm 2>&1) ||
        skip "a private /dev/shm needs root or user namespaces: $why"
    unshare --mount "${user[@]}" bash -ec "$(declare -p SRC BUILD WORK SHIM LIMIT MPI MPI_FAMILY MPICC MPIRUN 2>/dev/null)
        $(declare -f); mount -t tmpfs -o size=$1 tmpfs /dev/shm; \"\$@\"" bash "${@:2}"
}

# Keeps the MPI's own files, which it may leave when killed, out of /dev/shm.
keep_mpi_files_here() {
    export OMPI_MCA_btl_vader_backing_directory=$PWD OMPI_MCA_btl_sm_backing_directory=$PWD TMPDIR=$PWD
}

dev_shm_is_empty() {
    [[ -z $(ls -A /dev/shm) ]] && (($(stat -f -c '%b - %f' /dev/shm) == 0))
}

# Under with_shm_of: no name and no page stays in /dev/shm, once dying processes have gone.
dev_shm_empties() {
    (await dev_shm_is_empty) || fail "left in /dev/shm: $(ls -A /dev/shm && df /dev/shm)"
}
