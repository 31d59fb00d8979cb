#!/bin/bash
# pgshim report on many made-up reports.
# shellcheck disable=SC2016 # jq expands its own words
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

# job FILE PROGRAM [JQ-FILTER]: 100 core-hours on stock MPI and one host. 30 are in a small Allreduce,
# and 8 of those are late, so the likely gain is 22 * (1 - 1 / 2) = 11.
job() {
    mkdir -p "$(dirname "$1")"
    jq -n --arg program "$2" '{format: 1, ranks: 100, hosts: 1, $program, date: "2027-01-02T09:43:09Z",
        wall_seconds: 3600, cpu_seconds: 350000, late_seconds: (8 * 3600),
        totals: [{kind: "all", calls: 200, seconds: (40 * 3600)}, {kind: "collective", calls: 100, seconds: (30 * 3600)}],
        calls: [{collective: "allreduce", engine: "mpi", reason: "PGSHIM_ENGINE=mpi", calls: 1e10, bytes: 8e10,
            min_bytes: 1, max_bytes: 8, seconds: (30 * 3600), late_seconds: (8 * 3600)}]} | '"${3:-.}" >"$1"
}

SERVED='.calls[0] |= (del(.reason) | .engine = "shm")'
PARTIAL='. + {partial: true, counted_ranks: 1} | del(.late_seconds, .calls[0].late_seconds)
    | (.cpu_seconds, .totals[].seconds, .calls[].seconds) /= 100'

site() {
    job site/ann/1.json cg
    job site/ann/2.json cg "$SERVED"' | .date = "2027-03-04T00:00:00Z"'
    job site/bob/deep/3.JSON long '.wall_seconds *= 10 | .hosts = 4'
    job site/bob/4.json fft '(.totals[].seconds, .calls[0].seconds) *= 2.5 | .calls[0].reason = "intercommunicator"'
    job site/5.json cg "$PARTIAL"
    job site/6.json '' '{format, ranks, hosts, wall_seconds, calls} | del(.calls[0].late_seconds)'
}

# gives 'JQ-FILTER' CORE-HOURS LIKELY MOST GAINED: a survey of one such job.
gives() {
    job one.json app "$1"
    pgshim report --json one.json >survey.json
    holds "[.total | .core_hours, .likely_gain_core_hours, .most_gain_core_hours, .gained_core_hours
        | . * 100 | round / 100] == [$2, $3, $4, $5]" survey.json
}

ranks_programs() {
    site
    pgshim report site >output
    says '^6 jobs of 4 programs, 2027-01-02 to 2027-03-04$'
    says '^cg +3 +1 +2 +300 +40.0% +30.0% +26.7% +22.0 +7.3% +52.0 +22.0$'
    says '^\(unnamed\) +1 +0 +1 +100 +- +30.0% +- +7.50 '
    says '^\(total\) +6 +1 +5 +1500 '
    never_says '.{121}'
    tr '\n' ' ' <output >prose
    says 'Collectives took 15.0% of 1500 core-hours.* likely save 33.2 core-hours' prose
    says 'first on cg \(22.0 core-hours, 7.3% of its time\)\. pgshim already served 1 job,' prose
}

orders() {
    site
    [ "$(pgshim report --csv site | cut -d, -f1 | paste -sd:)" = program:cg::long:fft ]
    [ "$(pgshim report --csv --sort Core-Hours site | cut -d, -f1 | paste -sd:)" = program:long:cg::fft ]
    [ "$(pgshim report --csv --sort=collectives site | cut -d, -f1 | paste -sd:)" = program:cg:fft:long: ]
    pgshim report --sort collectives site | grep -E '^cg .* 40.0% +90.0 '
    refuses 'it takes gain, core-hours or collectives' report --sort name site
}

estimates() {
    gives . 100 11 22 0
    gives '.calls[0].reason = "program left out"' 100 11 22 0
    gives '.calls[0].max_bytes = 32768' 100 5.08 22 0
    gives 'del(.calls[0].max_bytes)' 100 2 22 0
    gives '.hosts = 4' 100 3.67 22 0
    gives '.hosts = 4 | .calls[0].collective = "alltoallv"' 100 0 22 0
    gives '.hosts = 100' 100 0 22 0
    gives '.calls[0].reason = "too large to leave at the start"' 100 0 22 0
    gives '.calls[0].reason = "intercommunicator"' 100 0 0 0
    gives '.cpu_seconds = 720000' 200 22 44 0
    gives "$SERVED" 100 0 0 22
    gives "$SERVED | .verified_calls = 100" 100 0 0 0
    gives "$PARTIAL" 100 7.5 30 0
    gives "$PARTIAL | .calls[0] += {calls: 1000, bytes: 8000}" 100 0 30 0
    gives "$PARTIAL | .cpu_seconds = 7200" 200 15 60 0
    gives 'del(.wall_seconds)' 0 0 0 0
}

stored_format() {
    site
    pgshim report --json=survey.json --csv=survey.csv --html=survey.html site >output
    jq -e --slurpfile now survey.json '. as $old | all(paths; . as $at
        | ($old | getpath($at) | type) == ($now[0] | getpath($at) | type))' "$SAMPLES/survey.json"
    [ "$(head -n 1 survey.csv)" = "$(jq -r '.programs[0] | keys_unsorted | join(",")' survey.json)" ]
    [ "$(grep -c '<svg' survey.html)" = 4 ]
    never_says 'https?:|<script|<link|src=|\<(nan|inf)\>' survey.html
}

how_many_files() {
    job a.json a
    job b.json b
    job c c
    pgshim report a.json b.json | grep '^Two jobs compared'
    pgshim report --survey a.json b.json | grep '^2 jobs of 2 programs'
    pgshim report a.json b.json c | grep '^3 jobs of 3 programs'
    pgshim report c . | grep '^3 jobs of 3 programs'
    mkdir empty
    refuses 'found no report' report empty
    refuses 'cannot read missing: No such file' report . missing
}

untidy_directory() {
    job site/ann/good.json app
    job elsewhere/linked.json app
    job site/ann/good.json.1f.tmp app
    job site/.snapshot/good.json app
    head -c 100 site/ann/good.json >site/cut.json
    echo '{"name": "other"}' >site/other.json
    touch site/empty.json site/README
    mkfifo site/pipe.json
    ln site/ann/good.json site/hard.json
    ln -s ann/good.json site/soft.json
    ln -s .. site/ann/up
    ln -s ../elsewhere site/bob
    ln -s loop.json site/loop.json
    pgshim report --json site site/ann ./site/ site/ann/*.json site/bob/linked.json >survey.json 2>output
    holds '[.total.jobs, .skipped_files, .ignored_files] == [2, 5, 2]' survey.json
    says 'skipped: site/cut.json is truncated'
    says 'skipped: site/other.json is JSON, but not a report'
    says 'skipped: site/empty.json is empty'
    says 'skipped: site/pipe.json is not a regular file'
    says 'skipped: cannot read site/loop.json'
    pgshim report --json site/ann/good* site/pipe.json >survey.json
    holds '.total.jobs == 1' survey.json
}

closed_directory() {
    local as_user=()
    job site/ann/1.json app
    job site/bob/2.json app
    chmod 0 site/bob
    ((EUID != 0)) || as_user=(setpriv '--bounding-set=-dac_override,-dac_read_search')
    "${as_user[@]}" test ! -r site/bob || skip "root cannot give up its right to read here"
    "${as_user[@]}" "$BUILD/pgshim" report site >output 2>&1 || :
    chmod 700 site/bob
    says 'skipped: cannot read site/bob: Permission denied'
    says '^1 job of 1 program.*skipped 1 '
}

many_programs() {
    local report i
    job one.json NAME
    report=$(<one.json)
    mkdir site
    for ((i = 0; i < 1000; i++)); do echo "${report/NAME/app$((i % 50))}" >site/$i.json; done
    pgshim report --csv=survey.csv site >output 2>errors
    says '^\(10 others\) +200 '
    says '^\(total\) +1000 +0 +1000 +100000 '
    [ "$(grep -c '^app[0-9]*,20,0,20,2000,' survey.csv)" = 50 ]
    [ ! -s errors ]
}

progress() {
    command -v script || skip "needs script, of util-linux"
    site
    timeout 120 script -qec "$BUILD/pgshim report site" output
    says 'reading report 1 of 6'
}

names_stay_text() {
    job site/1.json $'=a("<b>",\033[2J'
    job site/2.json "$(printf 'é%.0s' {1..300})"
    touch site/$'\033[2J.json'
    pgshim report --html=page.html --csv=table.csv --json=survey.json site >output 2>&1
    never_says '<b>' page.html
    says "^\"'=a\(" table.csv
    never_says $'\033'
    says '^(é){11}\.\.\.(é){6}  +1 '
}

check "programs are ranked, under a conclusion" ranks_programs
check "the order can be chosen" orders
check "the gain follows size, hosts, threads and late time" estimates
check "the JSON keeps the fields of format 1" stored_format
check "two files compare, and more are surveyed" how_many_files
check "each report counts once, and damaged ones are named" untidy_directory
check "a directory that cannot be read is named" closed_directory
check "many programs" many_programs
check "progress shows on a terminal" progress
check "programs' names stay text" names_stay_text
finish
