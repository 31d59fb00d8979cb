# shellcheck shell=bash
# Running the same job on any CPU engine. Run these commands from the build directory.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../mpi/lib.sh"
# shellcheck source=tests/rdma/lib.sh
. "$SRC/tests/rdma/lib.sh"

# choose_engines [ENGINE...]: sets ENGINES. Those that need verbs must be named, and if there is no
# card, the command in COMMAND starts again in the Soft-RoCE guest.
choose_engines() {
    ENGINES=("$@")
    # shellcheck disable=SC2034 # for the callers
    (($# > 0)) || ENGINES=(shm tcp shm+mpi)
    [[ $* == *rdma* ]] || return 0
    each_mpi mpi_program mpi/property.c >/dev/null
    enter_verbs "${COMMAND[@]}"
    # UCX's own verbs transports time out on Soft-RoCE, and abort stock MPICH.
    [ -z "${PGTEST_IN_GUEST:-}" ] || export PGSHIM_RDMA_DEVICE=rxe0 UCX_TLS=^ib
}

# use_engine ENGINE: sets the variables that lead to it, RANKS, and SECOND_HOST, a command prefix
# for the upper half of the ranks. For two levels it gives them another host name.
use_engine() {
    RANKS=${PGTEST_RANKS:-3} SECOND_HOST=()
    case $1 in
    shm) ;;
    tcp | rdma) export PGSHIM_ENGINE=$1 ;;
    shm+mpi | shm+tcp | shm+rdma)
        unshare --uts true || skip "two levels need root"
        RANKS=${PGTEST_RANKS:-4}
        # shellcheck disable=SC2016 # the inner shell expands it
        SECOND_HOST=(unshare --uts sh -c 'hostname second && exec "$@"' sh)
        ;;
    *) fail "there is no engine $1" ;;
    esac
    export PGSHIM_TCP_INTERFACE=lo
}

# launch ENGINE SEED CALLS MAX_BYTES [WORD...]: the property test, after use_engine. The caller may
# put a command prefix for all ranks in ALL_PREFIX, and one for rank RANK in RANK_PREFIX.
launch() {
    local program rank line=() words=()
    program=$(mpi_program mpi/property.c)
    # Between hosts, some collectives are stock MPI's.
    [[ $1 == shm ]] || words=(nine)
    [[ $1 != shm+* ]] || words+=(tame)
    for ((rank = 0; rank < RANKS; rank++)); do
        line+=(: -n 1 "${ALL_PREFIX[@]}")
        ((rank < RANKS / 2)) || line+=("${SECOND_HOST[@]}")
        ((rank != ${RANK:--1})) || line+=("${RANK_PREFIX[@]}")
        line+=("$program" "${@:2}" "${words[@]}")
    done
    shimmed "${line[@]:1}"
}
