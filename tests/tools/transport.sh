#!/bin/bash
# The MPI's own transport: what `pgshim tune` keeps of made-up figures, and what real jobs then get.
# shellcheck disable=SC2016 # the stories are expanded by the double
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

VADER=OMPI_MCA_btl_vader

# tune_on STORY [FLAG...]
tune_on() {
    echo "$1" >story
    rm -f started
    pgshim tune "${@:2}" -- bash -c 'shift; exec "$0" "$@"' "$SRC/tests/tools/neighbours_double.sh" pgshim-bench >output
    cat output
}

keeps() {
    says '^pgshim-routes 2$' pgshim.routes
    [ "$(grep -c '^transport' pgshim.routes)" = 1 ]
    says "^transport openmpi-4.1.4 2 ${VADER}_eager_limit=$1 " pgshim.routes
}

keeps_nothing() {
    says '^pgshim-routes 1$' pgshim.routes
    never_says '^transport' pgshim.routes
}

smallest_of_the_best() {
    tune_on 'case $limit in 33) middle=8 ;; 65 | 129) middle=4 ;; esac'
    keeps 65K
    says '1.58x, kept'
    says '^allreduce ' pgshim.routes
    tail -n 1 started | grep "^off --csv ${VADER}_eager_limit=65K"
}

any_loss_drops() {
    tune_on '[ -z "$limit" ] || middle=2
        case $limit in 33) flood=120 ;; 65) unaided=40 ;; 129) memory=4 ;; esac' --only transport
    keeps_nothing
    says '"flood" at 1000 B takes 20% longer'
    says 'could hang a program .* 40 messages through, not 100'
    says "3.0% more of a host's memory"
}

bad_jobs_drop() {
    tune_on '[ -z "$limit" ] || middle=2
        case $limit in 65) exit 9 ;; 129) label="not tuned: X is set" ;; esac' --only transport
    keeps 33K
    says 'the benchmark exited with status 9'
    says 'not tried: X is set'
}

# The cores are five times as far apart in the first 15 jobs, and then in every third.
distance_is_no_verdict() {
    local moves='((job > 15 && job % 3)) || far=5'
    tune_on "$moves" --only transport
    keeps_nothing
    tune_on "$moves"'; [ "$limit" != 65 ] || middle=8' --only transport
    keeps 65K
    tune_on '[ "$PGSHIM_TRANSPORT" != off ] || far=5; [[ $limit == 33 || $far == 5 ]] || exit 1' --only transport
    keeps_nothing
    says 'too noisy to tell'
}

replaces_its_own_line() {
    cp "$SAMPLES/format_2.routes" pgshim.routes
    PGSHIM_ROUTES=pgshim.routes tune_on : --only transport
    says '^off --neighbours off$' started
    diff <(grep -v openmpi "$SAMPLES/format_2.routes") pgshim.routes
    tune_on mpi=mpich-4.0.2-ch4:ucx --only transport
    diff "$SAMPLES/format_1.routes" pgshim.routes
}

keeps_what_it_cannot_time() {
    local story
    cp "$SAMPLES/format_2.routes" pgshim.routes
    for story in ranks=1 mpi= 'exit 2' 'label="not tuned: X is set"'; do
        tune_on "$story"
        [ "$(grep -c '^transport' pgshim.routes)" = 2 ]
    done
    refuses 'nothing was timed' tune --only transport --bench unused -- true
    refuses 'takes transport or collectives' tune --only all -- true
}

samples_open() {
    PGSHIM_ROUTES=$SAMPLES/format_1.routes pgshim info >output
    says 'route table +2 rules'
    PGSHIM_ROUTES=$SAMPLES/format_2.routes pgshim info >output
    says 'route table +2 rules'
    says "transport +openmpi-4.1.4 with 2 ranks a host: ${VADER}_eager_limit=65K "
}

advice() {
    report() {
        jq -n "{format: 1, ranks: 2, wall_seconds: 10, calls: [], untuned: true,
            totals: [{kind: \"wait\", calls: 1, seconds: 2}], other_calls: [
            {call: \"send\", kind: \"point-to-point\", calls: 1, min_bytes: 4097, max_bytes: 32768, seconds: 0.2},
            {call: \"send\", kind: \"point-to-point\", calls: 3, min_bytes: 1, max_bytes: 8, seconds: 4}]} | $1" >r.json
        pgshim report r.json | tr '\n' ' ' >output
    }
    report .
    says 'middle size took about 3.5% of the run; `pgshim tune` may'
    report '.wall_seconds = 20'
    never_says 'pgshim tune'
    report 'del(.untuned) | .transport = "A=1"'
    never_says 'pgshim tune'
    says 'transport was tuned: A=1'
}

# Sets NAME and SETTINGS for this MPI, THEIRS to a variable that bears on those, and writes ./table.
prepare() {
    local btl=$VADER
    EAGER=$(mpi_program tools/eager.c)
    not_on_intel "sends every size eagerly, so no job shows its settings"
    if [ "$MPI_FAMILY" = openmpi ]; then
        NAME=openmpi-$("$MPIRUN" --version | grep -om1 '[0-9][0-9.]*$') THEIRS=OMPI_MCA_btl_sm_eager_limit=4096
        [[ $NAME == *-4.* ]] || btl=OMPI_MCA_btl_sm THEIRS=${VADER}_eager_limit=4096
        SETTINGS="${btl}_eager_limit=65K ${btl}_max_send_size=65K ${btl}_segment_size=37M"
    else
        NAME=mpich-$("$EAGER" version | awk '/^MPICH (Version|Device)/ {print $3}' | paste -sd-)
        SETTINGS='UCX_RNDV_THRESH=62K UCX_MM_SEG_SIZE=63K' THEIRS=UCX_SYSV_SEG_SIZE=8256
        if [[ $NAME != *-4.0* ]]; then
            SETTINGS=$(printf 'MPIR_CVAR_CH4_%s ' SHM_POSIX_IQUEUE_CELL_SIZE=68K IPC_CMA_P2P_THRESHOLD=65K)
            SETTINGS+=MPIR_CVAR_CH4_PACK_BUFFER_SIZE=68K THEIRS=MPICH_CH4_SHM_POSIX_IQUEUE_NUM_CELLS=64
        fi
    fi
    (($(df -k --output=avail /dev/shm | tail -n 1) > 300000)) || skip "/dev/shm is too small for the settings"
    printf '%s\n' 'pgshim-routes 2' "transport $NAME 2 $SETTINGS" >table
    export PGSHIM_ROUTES=$PWD/table PGSHIM_LOG=info
}

# job [WORD...]: the second rank starts with these words.
job() {
    shimmed -n 1 "$EAGER" : -n 1 env "$@" "$EAGER" ${FIRST:+"$FIRST"} >output 2>&1 ||
        fail "status $?: $(cat output)"
    cat output
}

is_tuned() {
    says "transport is tuned: $SETTINGS\$"
    says '^the send ended'
    never_says '^left: (OMPI|UCX|MPIR)'
}

is_untuned() {
    says "transport gets no settings from pgshim: $1"
    never_says 'transport is tuned'
    # UCX's own limit depends on the CPU.
    [[ $SETTINGS == UCX* ]] || says '^the send waited'
}

applies() {
    prepare
    reported job
    is_tuned
    never_says '^a child ended'
    holds ".transport == \"$SETTINGS\" and .untuned == null" report.json
    PGSHIM_ROUTES='' PGSHIM_TRANSPORT=$SETTINGS job
    is_tuned
}

one_rank_has_its_own() {
    prepare
    job "$THEIRS"
    is_untuned 'another rank of this host'
}

files_win() {
    prepare
    if [ "$MPI_FAMILY" = openmpi ]; then
        mkdir .openmpi
        echo 'btl_vader_max_send_size = 32768' >.openmpi/mca-params.conf
        HOME=$PWD job
        is_untuned '.*_max_send_size is set'
        echo '--mca btl_vader_segment_size 16777216' >mine
        shimmed --tune "$PWD/mine" -n 2 "$EAGER" >output 2>&1
        is_untuned '.*_segment_size is set'
    else
        [[ $SETTINGS == UCX* ]] || skip "this MPICH's only file is in /etc"
        echo 'UCX_MM_FIFO_SIZE = 64' >ucx.conf
        job
        is_untuned 'UCX_MM_FIFO_SIZE is set in ./ucx.conf'
    fi
}

only_that_mpi_and_shape() {
    prepare
    printf '%s\n' 'pgshim-routes 2' "transport $NAME 3- $SETTINGS" \
        "transport $(sed -E 's/\.[0-9]+(-|$)/.99\1/' <<<"$NAME") 2 $SETTINGS" >table
    reported job
    is_untuned "the route table has no line for $NAME with 2 ranks"
    holds '.untuned and .transport == null' report.json
}

no_vain_advice() {
    prepare
    PGSHIM_ROUTES='' reported job
    holds .untuned report.json
    echo 'pgshim-routes 1' >table
    reported job
    holds '.untuned == null' report.json
    export "${THEIRS?}"
    PGSHIM_ROUTES='' reported job
    holds '.untuned == null' report.json
}

stock_stays_stock() {
    prepare
    PGSHIM_ENGINE=mpi job
    is_untuned 'the program is left to stock MPI'
    job PGSHIM_EXCLUDE=eager
    is_untuned 'another rank of this host'
}

begun_early() {
    prepare
    [[ $NAME != openmpi-4.* ]] || skip "Open MPI 4 has no sessions"
    FIRST=session job
    is_untuned 'another rank of this host'
}

can_join() {
    prepare
    [[ $SETTINGS == UCX* ]] || skip "only UCX shares memory with other jobs"
    "$MPICC" -D_GNU_SOURCE -DJOINS -no-pie -o joins "$SRC/tests/tools/eager.c"
    EAGER=./joins job
    is_untuned 'the program can call MPI_Comm_get_parent'
}

without_launcher() {
    prepare
    [ "$MPI_FAMILY" != openmpi ] || grep -q 'define HAVE_PMIX' "$BUILD/config.h" || skip "built without PMIx"
    [ "$MPI_FAMILY" != openmpi ] || not_under_tsan "cannot follow the PMIx server, a fork with threads"
    new_port
    rank() {
        RANK=$1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 timeout -k 5 "${PGTEST_TIMEOUT:-120}" \
            env LD_PRELOAD="${PGTEST_PRELOAD:+$PGTEST_PRELOAD }$SHIM" "$EAGER"
    }
    rank 1 &
    rank 0 >output 2>&1
    wait $!
    is_tuned
}

# The ranks are told that they are on the third of four hosts, or on the last.
as_under_srun() {
    prepare
    step() {
        shimmed -n 2 env -u MPI_LOCALNRANKS -u OMPI_COMM_WORLD_LOCAL_SIZE SLURM_NODEID="$1" SLURM_STEP_NUM_TASKS="${2:-2}" \
            SLURM_STEP_TASKS_PER_NODE='8(x2),2,3' sh -c 'SLURM_PROCID=${PMIX_RANK:-$PMI_RANK} exec "$0"' "$EAGER" >output 2>&1
    }
    [ "$MPI_FAMILY" = mpich ] || skip "Open MPI would take these variables for a real step"
    step 2
    is_tuned
    step 3
    is_untuned '.* with 3 ranks a host'
    [[ $NAME == mpich-4.0*ucx ]] || return 0
    PGSHIM_ROUTES='' reported step 2 21
    holds '.untuned == null' report.json # no line of UCX's would hold on several hosts
}

benchmark_tells() {
    prepare
    [ -x "$BUILD/pgshim-bench.$MPI" ] || skip "configure made no pgshim-bench for this MPI"
    shimmed -n 2 "$BUILD/pgshim-bench.$MPI" --neighbours --rounds 1 --batch 0 >output
    says "^# mpi: $NAME\$"
    says "^# tuned: $SETTINGS\$"
    says '^us,sendrecv,32000,[0-9]'
    says '^messages,unreceived,32000,1,'
    says '^messages,unreceived,1024000,0,'
    says '^percent,memory,48000,[0-9]'
}

bad_setting() {
    PGSHIM_TRANSPORT=LD_PRELOAD=x fails shimmed -n 2 "$(mpi_program tools/eager.c)"
    says 'PGSHIM_TRANSPORT: "LD_PRELOAD" is not a variable that pgshim may set'
}

with_mpi() {
    check "a job gets the settings, and its children do not" applies
    check "a variable on one rank keeps them from all" one_rank_has_its_own
    check "the MPI's own files win" files_win
    check "a session on one rank keeps them from all" begun_early
    check "a program that can join another job keeps UCX's segments" can_join
    check "a job without a launcher gets them" without_launcher
    check "the benchmark says what it ran on" benchmark_tells
}

with_one_mpi() {
    check "another version or shape gets nothing" only_that_mpi_and_shape
    check "no advice after a tune that found nothing, or the user's own settings" no_vain_advice
    check "the ranks of a host are read from Slurm's variables" as_under_srun
    check "what is left to stock MPI gets nothing" stock_stays_stock
    check "a variable outside the list stops the job" bad_setting
}

check "tune keeps the smallest of the best, and times the collectives on it" smallest_of_the_best
check "a loss of time, leeway or memory drops a winner" any_loss_drops
check "so does a job that fails, or did not get its settings" bad_jobs_drop
check "cores that move neither make nor hide a winner" distance_is_no_verdict
check "tune starts from the defaults, and replaces only its own line" replaces_its_own_line
check "tune keeps the lines that it cannot time" keeps_what_it_cannot_time
check "tables of both formats open" samples_open
check "the report suggests tune" advice
each_mpi with_mpi
MPI_LIST=${MPI_LIST##* } each_mpi with_one_mpi
finish
