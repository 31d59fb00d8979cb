#!/bin/bash
# Jobs under a site's file, which lies in a prefix that the build never knew.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"
. "$SRC/tests/tools/lib.sh"

FROM_LIBDIR=$(sed -n 's/^#define PGSHIM_SITE_FROM_LIBDIR "\(.*\)"/\1/p' "$BUILD/config.h")

# site LINE...: makes a prefix with that file, as FILE, and two programs, ./app and ./other.
site() {
    local prefix=$PWD/a/moved/prefix
    FILE=$(realpath -m "$prefix/lib/$FROM_LIBDIR")
    mkdir -p "$prefix"/{bin,lib} "${FILE%/*}"
    printf '%s\n' "$@" >"$FILE"
    [ ! -e app ] || return 0
    ln "$(realpath "$SHIM")" "$BUILD/pgshim" "$prefix/lib" 2>/dev/null || cp "$SHIM" "$BUILD/pgshim" "$prefix/lib"
    mv "$prefix/lib/pgshim" "$prefix/bin"
    SHIM=$prefix/lib/libpgshim.so COMMAND=$prefix/bin/pgshim
    ln -s "$BUILD/pgshim-demo.$MPI" app
    ln -s app other
    mkdir -m 1777 reports
}

# job [WORD...]: two ranks, of which the second runs these words, or else ./app too.
job() {
    passes shimmed -n 1 ./app 1 8 : -n 1 env "${@:-./app}" 1 8
    says '^converged'
}

# Takes the one report out of the site's folder.
collect() {
    local found
    mapfile -t found < <(find reports -type f)
    ((${#found[@]} == 1)) || fail "not one report: ${found[*]}"
    mv "${found[0]}" report.json
}

has_no_report() {
    [ -z "$(find reports -type f)" ] || fail "the site's folder has: $(find reports -type f)"
}

# quietly_ran ENGINE [REASON]
quietly_ran() {
    says_nothing_of '^pgshim'
    collect
    ran_only allreduce "$@"
}

survey_then_include() {
    site "report_dir = $PWD/reports" 'include ='
    job
    quietly_ran mpi 'program left out'
    site "report_dir = $PWD/reports" 'PGSHIM_ENGINE=mpi'
    job
    quietly_ran mpi PGSHIM_ENGINE=mpi
    site "report_dir = $PWD/reports" 'include = ap*'
    job
    quietly_ran shm
    job ./other
    quietly_ran mpi 'program left out'
}

users_win() {
    site "report_dir = $PWD/reports" 'exclude = app'
    PGSHIM_ENGINE=auto reported job
    ran_only allreduce shm
    PGSHIM_REPORT=0 job
    has_no_report
    PGSHIM_SITE_FILE=off reported job
    ran_only allreduce shm
    site "report_dir = $PWD/reports"
    PGSHIM_ENGINE=mpi job
    quietly_ran mpi PGSHIM_ENGINE=mpi
}

users_mistakes_still_stop() {
    site "report_dir = $PWD/reports" 'inflight = 8'
    fails shimmed -n 1 ./app 1 8 : -n 1 env PG_INFLIGHT=8 ./app 1 8
    says 'PG_INFLIGHT differs between ranks'
    PGSHIM_REPORT_DIR=missing fails shimmed -n 1 ./app 1 8
    says 'set PGSHIM_REPORT_DIR to a writable folder'
}

# Without the file, each of these jobs would run.
users_value_on_one_rank() {
    site "report_dir = $PWD/reports" 'engine = mpi'
    job PGSHIM_ENGINE=auto ./app
    quietly_ran mpi PGSHIM_ENGINE=mpi
    job PGSHIM_REPORT=0 ./app
    warned_once 'the same report'
    has_no_report
}

names_and_modes() {
    local name="-a b;\$(c)%p"
    site "report_dir = $PWD/reports"
    ln -s app "./$name"
    umask 077
    for _ in 1 2; do SLURM_STEP_ID=0 PBS_JOBID=../7 passes shimmed -n 1 "./$name" 1 8; done
    find reports -mindepth 1 -printf '%m %P\n' >output
    (($(grep -Ec "^644 $EUID/[0-9-]{10}/_a_b___c__p-_\._7\.0-[-_.[:alnum:]]+\.json$" output) == 2)) || fail "$(cat output)"
    says_nothing_of '^[0-7]*00 |tmp$'
}

bad_lines() {
    site 'inflight = many' 'engine = nccl' 'colour = red' "report_dir = $PWD/reports"
    job
    warned_once "$FILE: line 1: PG_INFLIGHT=many is not valid.*more mistakes"
    collect
    ran_only allreduce shm
    "$COMMAND" info >output
    says 'mistake .*: line 2: a forced engine'
    says 'mistake .*: line 3: COLOUR is not a setting'
}

# bad_file MESSAGE COMMAND...: the command makes the file, whose name is its last argument.
bad_file() {
    site
    rm "$FILE"
    "${@:2}" "$FILE"
    reported job
    warned_once "$1.*with stock MPI"
    ran_only allreduce mpi 'program left out'
}

bad_folders() {
    local PGTEST_PRELOAD=$PWD/bad_disk.so
    not_sanitized "must come first in LD_PRELOAD"
    "${CC:-cc}" -D_GNU_SOURCE -shared -fPIC -o bad_disk.so "$SRC/tests/site/bad_disk.c" -ldl
    mkdir full dead trap
    ln -s "$PWD/reports" "trap/$EUID"
    for folder in missing:'No such file' full:'No space' dead:'has not answered' trap:'(Not a directory|symbolic)'; do
        site "report_dir = $PWD/${folder%:*}"
        job
        warned_once "line 1: cannot write the report .*${folder#*:}"
    done
    [ -z "$(find full reports -type f)" ]
}

route_tables() {
    site 'routes = table' "report_dir = $PWD/reports"
    job
    warned_once 'line 1: PGSHIM_ROUTES: cannot read'
    collect
    ran_only allreduce shm
    printf 'pgshim-routes 1\nallreduce * * 0 * stock\n' >"${FILE%/*}/table"
    job
    quietly_ran mpi 'route table'
    cp "$FILE" elsewhere.conf
    echo damaged >table
    job PGSHIM_SITE_FILE=elsewhere.conf ./app
    warned_once 'the same route table'
    collect
    ran_only allreduce shm
}

files_differ() {
    site 'collectives = ^barrier' 'hang_warn = 1h' "report_dir = $PWD/reports"
    job PGSHIM_SITE_FILE=off ./app
    warned_once 'the same settings.*with stock MPI'
    has_no_report
    PGSHIM_ENGINE=shm reported job PGSHIM_SITE_FILE=off ./app
    ran_only allreduce shm
    { cat "$FILE" && echo 'colour = red'; } >elsewhere.conf
    job PGSHIM_SITE_FILE=elsewhere.conf ./app
    warned_once 'another host finds a mistake'
    collect
    ran_only allreduce shm
}

measuring_tools() {
    site 'engine = mpi' 'include = lmp' "report_dir = $PWD/reports"
    passes shimmed -n 2 "$BUILD/pgshim-bench.$MPI" -c allreduce -s 8 --rounds 1 --csv
    says ',shm,'
    site 'engine = mpi' 'collectives = none' 'report = 1' "report_dir = $PWD/reports"
    passes timeout 120 "$COMMAND" tune --only collectives --bench "$BUILD/pgshim-bench.$MPI" -c allreduce -s 8 --rounds 1 -- "$MPIRUN" -n 2
    says 'of 1 points'
    has_no_report
}

ab_measures_pgshim() {
    site 'engine = mpi' 'include = lmp' "report_dir = $PWD/reports"
    passes timeout 120 "$COMMAND" ab -n 1 --warmup 0 --json ab.json -- "$MPIRUN" -n 2 ./app 1 8
    holds 'any(.measures[]; .after_engine == "shm")' ab.json
    passes timeout 120 "$COMMAND" ab -n 1 --warmup 0 --bare -- "$MPIRUN" -n 2 ./app 1 8
    has_no_report
}

other_processes() {
    site 'colour = red' "report_dir = $PWD/reports"
    not_sanitized "must come first in LD_PRELOAD"
    LD_PRELOAD=$SHIM sh -c 'ls >/dev/null' >output 2>&1
    [ ! -s output ] || fail "$(cat output)"
    has_no_report
}

info_gives_origins() {
    site
    sed -E 's/^#([a-z ] *[a-z])/\1/; /^ [a-zA-Z]/d' "$SRC/packaging/pgshim.conf.example" >"$FILE"
    echo 'pgshim-routes 1' >"${FILE%/*}/cluster.routes"
    PGSHIM_HANG_WARN=5 "$COMMAND" info >output
    says_nothing_of 'mistake'
    says "PGSHIM_INCLUDE .* is now lmp\*, pw.x, vasp_\*, from $FILE, line [0-9]+$"
    says 'PGSHIM_HANG_WARN .* is now 5, from the environment$'
    says "overrides 10m, from $FILE, line"
    says 'PGSHIM_LOG \(default: warn\)$'
    says 'reports +/shared/pgshim-reports cannot be written'
    "$COMMAND" info ./app >output
    says 'leave it to stock MPI'
}

cases() {
    check "a survey, then a list of programs" survey_then_include
    check "a user overrides the site both ways" users_win
    check "a user's mistake still stops the job" users_mistakes_still_stop
    check "a user's value on one rank only" users_value_on_one_rank
    check "reports have safe names of their own, and all can read them" names_and_modes
    check "bad lines warn once" bad_lines
    check "a pipe for a file" bad_file 'not a plain file' mkfifo
    check "a huge file" bad_file 'larger than the limit' truncate -s 1T
    check "a binary file" bad_file 'binary or UTF-16' truncate -s 9
    check "a link to nothing" bad_file 'cannot read' ln -s missing
    check "a report folder that is missing, full, dead or has a link" bad_folders
    check "a route table that is missing, good, or damaged for one rank" route_tables
    check "files that differ between ranks" files_differ
    check "the benchmark and tune measure pgshim, and leave no report" measuring_tools
    check "ab measures pgshim, and leaves no report" ab_measures_pgshim
    check "a process without MPI says nothing" other_processes
    check "info says where values come from, and the example has no mistake" info_gives_origins
}

# Nothing here depends on the MPI, and the last one's jobs start soonest.
[ -n "${PGTEST_MPI:-}" ] || MPI_LIST=${MPI_LIST##* }
each_mpi cases
finish
