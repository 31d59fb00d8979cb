# shellcheck shell=bash
# What every test script shares: TAP output, the MPIs to test, launching, and route assertions.
#
# To run one script by hand, from the build directory:
#   PGTEST_ONLY=regex PGTEST_MPI=mpich ../tests/mpi/NAME.sh
# PGTEST_FIRST_FAILURE=1 stops at the first failed case.
# PGTEST_MPI_LIST replaces the MPIs that configure found: "NAME:FAMILY:MPICC:MPIRUN ...".

SRC=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=${PGTEST_BUILD:-$PWD}
SHIM=$BUILD/.libs/libpgshim.so
MPI_LIST=${PGTEST_MPI_LIST:-$(sed -n 's/^MPI_LIST = //p' "$BUILD/Makefile")}
WORK=$(mktemp -d)
cases=0
failures=0
trap 'rm -rf "$WORK"' EXIT

unset "${!PGSHIM_@}" "${!PG_@}" LD_PRELOAD
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

# check NAME COMMAND...: one case. COMMAND runs under `set -e` in an empty directory of its own.
check() {
    local name=${MPI:+$MPI: }$1 status
    [[ $name =~ ${PGTEST_ONLY:-} ]] || return 0
    cases=$((cases + 1))
    mkdir "$WORK/$cases"
    : >"$WORK/notes"
    (
        set -e
        cd "$WORK/$cases"
        "${@:2}"
    ) >"$WORK/log" 2>&1 </dev/null
    status=$?
    case $status in
    0) echo "ok $cases - $name" ;;
    77) echo "ok $cases - $name # SKIP $(tail -n 1 "$WORK/log")" ;;
    *)
        failures=$((failures + 1))
        echo "not ok $cases - $name"
        tail -n 60 "$WORK/log" | sed 's/^/# /'
        ;;
    esac
    sed 's/^/# /' "$WORK/notes"
    [[ $failures == 0 || -z ${PGTEST_FIRST_FAILURE:-} ]] || exit 1
}

# note TEXT: a figure or the like, shown below the case's result.
note() {
    echo "$*" >>"$WORK/notes"
}

# Ends a script.
finish() {
    if ((cases == 0)); then echo "1..0 # SKIP no case applies"; else echo "1..$cases"; fi
    ((failures == 0))
}

skip() {
    echo "$*"
    exit 77
}

fail() {
    echo "$*"
    exit 1
}

# fails COMMAND...: COMMAND must end by itself with an error. Its output is left in ./output.
fails() {
    local status=0
    "$@" >output 2>&1 || status=$?
    cat output
    ((status != 0)) || fail "succeeded, but should have failed: $*"
    ((status != 124)) || fail "timed out: $*"
}

# says REGEX [FILE]: FILE (default ./output) must hold a matching line.
says() {
    grep -Eq -- "$1" "${2:-output}" || fail "${2:-output} does not say: $1"
}

# await COMMAND...: until it succeeds, or the job counts as hung.
await() {
    local end=$((SECONDS + ${PGTEST_TIMEOUT:-120}))
    until "$@"; do
        ((SECONDS < end)) || fail "never so: $*"
        sleep 0.02
    done
}

# Sets MASTER_PORT to one that is free, and below those that the kernel hands out.
new_port() {
    export MASTER_PORT=$((10000 + RANDOM % 20000))
    ! grep -qs ":$(printf %04X "$MASTER_PORT") " /proc/net/tcp /proc/net/tcp6 || new_port
}

# each_mpi COMMAND...: runs COMMAND once for each MPI, with MPI, MPI_FAMILY, MPICC and MPIRUN set.
each_mpi() {
    local entry MPI MPI_FAMILY MPICC MPIRUN
    # MPIs and their launchers leak.
    [ -z "${PGTEST_SANITIZE:-}" ] || local -x ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
    [ -n "$MPI_LIST" ] || check "$1" skip "configure found no MPI with mpicc and mpirun"
    for entry in $MPI_LIST; do
        # shellcheck disable=SC2034 # for the callers
        IFS=: read -r MPI MPI_FAMILY MPICC MPIRUN <<<"$entry"
        [ "${PGTEST_MPI:-$MPI}" != "$MPI" ] || "$@"
    done
}

is_intel() {
    "$MPIRUN" --version | grep -q Intel
}

# not_on_intel REASON: skips the case on Intel MPI.
not_on_intel() {
    ! is_intel || skip "Intel MPI $1"
}

# not_sanitized REASON: skips the case under tests/reliability/sanitize.
not_sanitized() {
    [ -z "${PGTEST_SANITIZE:-}" ] || skip "a sanitizer $1"
}

# The same, for one of them.
not_under_tsan() {
    [[ ${PGTEST_SANITIZE:-} != *thread ]] || skip "ThreadSanitizer $1"
}

# mpi_program SOURCE [MPICC-ARG...]: builds tests/SOURCE for this MPI, if stale; prints its path.
mpi_program() {
    local source=$SRC/tests/$1 program=$BUILD/tests/out/$MPI/${1%.c}
    mkdir -p "${program%/*}"
    if [ ! -x "$program" ] || [ -n "$(find "$SRC/tests" -name '*.[ch]' -newer "$program")" ]; then
        "$MPICC" -std=c11 -D_GNU_SOURCE -Og -g -pthread -iquote "$SRC" -o "$program.$$" "$source" \
            "${@:2}" -lm -lrt >&2 || return
        mv "$program.$$" "$program"
    fi
    echo "$program"
}

# Prints what this MPI needs in LD_PRELOAD to run over TCP, with a colon after it, if anything.
hosts_preload() {
    local library=$BUILD/tests/out/no_disconnect.so
    [ "$MPI_FAMILY" = mpich ] || return 0
    if [ ! "$library" -nt "$SRC/tests/hosts/no_disconnect.c" ]; then
        mkdir -p "${library%/*}"
        "${CC:-cc}" -shared -fPIC -o "$library.$$" "$SRC/tests/hosts/no_disconnect.c"
        mv "$library.$$" "$library"
    fi
    echo "$library:"
}

# Prints the library that makes pgshim's clock heed PGTEST_SLOW (tests/hosts/rigged.c). It looks at
# who calls it, so it goes ahead of a sanitizer.
rigged_preload() {
    mpi_program hosts/rigged.c -shared -fPIC -ldl
}

# stock MPIRUN-ARG...: mpirun, under a time limit.
stock() {
    timeout -k 5 "${PGTEST_TIMEOUT:-120}" "$MPIRUN" "$@"
}

# Before a job. With the report off, the ranks count their own calls: see tests/mpi/tally.h.
start_counting() {
    rm -f report.json tally
    [ -n "${PGSHIM_REPORT:-}" ] || touch tally
}

# shimmed MPIRUN-ARG...: `stock` under the preload.
# as_requests FORM COMMAND...: in its jobs, every blocking collective is made in that form instead.
as_requests() {
    local library=$BUILD/tests/out/as_requests.so source=$SRC/tests/mpi/as_requests.c

    if [ ! "$library" -nt "$source" ]; then
        cc -shared -fPIC -iquote "$SRC" -o "$library.$$" "$source"
        mv "$library.$$" "$library"
    fi
    TEST_FORM=$1 PGTEST_PRELOAD="${PGTEST_PRELOAD:-} $library" "${@:2}"
}

shimmed() {
    start_counting
    timeout -k 5 "${PGTEST_TIMEOUT:-120}" env LD_PRELOAD="${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM" "$MPIRUN" "$@"
}

# reported COMMAND...: with the report going to ./report.json. Users have it off, so this is only for
# a case that needs a reason, that asks whether calls reach pgshim, or whose program keeps no tally.
reported() {
    PGSHIM_REPORT=$PWD/report.json "$@"
}

# Prints the last job's report, or else its tally, as rows of collective, engine, calls and reason.
counts() {
    if [ -e report.json ]; then
        jq -r '.calls[] | [.collective, .engine, .calls, .reason] | @tsv' report.json
    else
        cat tally
    fi
}

# calls COLLECTIVE ENGINE [REASON]: prints the count, summed over ranks. Each is a regex for the whole
# field. It prints no number if nothing has counted, so that any comparison fails.
calls() {
    [[ -e report.json || (-s tally && -z ${3:-}) ]] || fail "to count '$*', the case must be 'reported'" >&2
    local rows
    rows=$(counts) || return
    awk -F '\t' -v c="^($1)$" -v e="^(${2//+/[+]})$" -v r="^(${3:-.*})$" \
        '$1 ~ c && $2 ~ e && $4 ~ r { sum += $3 } END { printf "%.0f\n", sum }' <<<"$rows"
}

# ran COLLECTIVE ENGINE [REASON]: some calls took this route.
ran() {
    (($(calls "$@") > 0)) || fail "no call matches '$*' in: $(counts)"
}

# ran_only COLLECTIVE ENGINE [REASON]: some calls took this route, and none took another but on a
# communicator of one rank.
ran_only() {
    ran "$@"
    (($(calls "$1" "$2|self" "${3:+$3|}") == $(calls "$1" '.*'))) || fail "not all calls match '$*' in: $(counts)"
}

# checked_by ENGINE: the calls that mpi/property.c counted in ./output all took this route.
checked_by() {
    says "^checked $(calls '.*' "$1|self") calls"
    ran_only '.*' "$1"
}
