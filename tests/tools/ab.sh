#!/bin/bash
# pgshim ab: batches, outputs, and what it makes of reports. command.sh has the basics and a real job.
# shellcheck disable=SC2016 # the shells that we start expand their own words
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

# Makes ./mpirun, which writes the sample report of its side, edited by the jq program in $EDIT.
stand_in() {
    cat >mpirun <<END
#!/bin/sh
[ "\$PGSHIM_ENGINE" = mpi ] && side=stock || side=pgshim
jq "\${EDIT:-.}" "$SAMPLES/\$side.json" >"\${PGSHIM_REPORT%-%p.json}.json"
END
    chmod +x mpirun
    PATH=$PWD:$PATH
}

# saved STOCK-SECONDS PGSHIM-SECONDS: writes ab.json for `true`, from a list of times for each side.
saved() {
    jq -n --argjson stock "[$1]" --argjson pgshim "[$2]" '{format: 1, command: "true", bare: true,
        runs: [{$stock, $pgshim} | to_entries[] | {run: .key, side: .key, wall_seconds: .value[]}]}' >ab.json
}

resubmitted() {
    for _ in 1 2 3; do
        pgshim ab --bare -n 1 --resume ab.json --json=ab.json -- true >output
    done
    says '^3 stock and 3 pgshim runs in 3 batches'
    holds '[.runs[].run] | join(" ") ==
        "warm-up-1 stock-1 pgshim-1 warm-up-2 pgshim-2 stock-2 warm-up-3 stock-3 pgshim-3"' ab.json
    holds '.stopped == "runs" and .measures[0].change_low < .measures[0].change_high' ab.json
    [ "$(echo *)" = "ab.json output" ]
}

killed() {
    local flag job='echo >>count; [ "$(wc -l <count)" != 4 ] || kill -KILL $PPID'
    for flag in --json --resume; do
        rm -f count ab.json
        fails pgshim ab --bare "$flag=ab.json" -- sh -c "$job"
        holds '[.runs[].run] == ["warm-up-1", "stock-1", "pgshim-1"] and .stopped == null' ab.json
    done
    pgshim ab --bare -n 1 --resume ab.json -- sh -c "$job" >output
    says '^2 stock and 2 pgshim runs in 2 batches'
}

# Leaves the file and the directory of a batch that was killed after one pair, whose pgshim run printed $1.
kill_batch() {
    rm -rf count ab.json pgshim-ab-*
    WRONG=$1 fails pgshim ab --bare --diff --resume ab.json -- sh -c "$job"
}

killed_outputs() {
    local job='echo >>count; [ "$(wc -l <count)" != 4 ] || kill -KILL $PPID
        [ "$PGSHIM_ENGINE" ] && echo 1.234567 || echo "${WRONG:-1.234567}"'
    kill_batch 9.999999
    fails pgshim ab --bare --diff -n 1 --resume ab.json -- sh -c "$job"
    says '^From an earlier batch: The output differs in stdout of run pgshim-1: line 1 has 1.234567 '
    kill_batch 1.234567
    pgshim ab --bare --diff -n 1 --resume ab.json -- sh -c "$job" >output
    says '^The two sides agree in stdout \(1 line\).$'
    [ "$(echo *)" = "ab.json count output" ]
    kill_batch 9.999999
    rm -r pgshim-ab-*
    for _ in 1 2; do
        pgshim ab --bare --diff -n 1 --resume ab.json -- sh -c "$job" >output
        says 'The output of 1 pgshim run was never compared'
    done
}

new_flags() {
    local job='echo same; echo "side $PGSHIM_ENGINE"'
    saved 1e6,1e6,1e6,1e6,1e6 1e6,1e6,1e6,1e6,1e6
    jq --arg command "sh -c '$job'" '.command = $command' ab.json >new.json
    fails pgshim ab --bare --precision 50% --diff --resume new.json -- sh -c "$job"
    says '^The output differs'
    pgshim ab --bare --precision 50% --ignore ^side --resume new.json -- sh -c "$job" >output
    says '^The two sides agree'
    pgshim ab --bare --precision 50% --ignore ^side --resume new.json -- sh -c "$job" >output
    says 'so nothing was run'
}

settings() {
    local again=(ab --bare -n 1 --resume ab.json -- true)
    printf 'pgshim-routes 1\nallreduce * * 0 * stock\n' | tee a.routes >b.routes
    export PGSHIM_ROUTES=a.routes
    PGSHIM_TOKEN=hunter2 PG_CHUNK_BYTES=1M pgshim "${again[@]}"
    never_says 'hunter2|TOKEN' ab.json
    refuses 'another PG_CHUNK_BYTES' "${again[@]}"
    export PG_CHUNK_BYTES=1024k
    PGSHIM_ROUTES=b.routes PGSHIM_ENGINE=Auto PGSHIM_LOG=info pgshim "${again[@]}"
    PGSHIM_ENGINE=mpi refuses 'another PGSHIM_ENGINE' "${again[@]}"
    echo PGSHIM_COLLECTIVES=bcast >site.conf
    PGSHIM_SITE_FILE=$PWD/site.conf refuses 'another PGSHIM_COLLECTIVES' "${again[@]}"
    sed -i s/allreduce/bcast/ a.routes
    refuses 'another PGSHIM_ROUTES' "${again[@]}"
}

one_file_twice() {
    saved 1,2 1,2
    cp ab.json before
    ln -s ab.json link
    refuses '--resume and --html both name ab.json' ab --bare --resume ab.json --html=ab.json -- true
    refuses '--resume and --csv' ab --bare --resume ab.json --csv=link -- true
    refuses '--resume and --diff-file' ab --bare --resume ab.json --diff-file ./ab.json -- true
    refuses '--json and --stdin' ab --bare --json=ab.json --stdin ab.json -- true
    refuses '--csv and --html' ab --bare --csv=new --html=./new -- true
    cmp ab.json before
    pgshim ab --bare -n 1 --csv=/dev/null --html=/dev/null -- true
}

doubts() {
    local job='[ "$PGSHIM_ENGINE" ] && its=85 || its=${ITS:-85}; echo >>count; echo "its $its run $(wc -l <count)"'
    ITS=9999 pgshim ab --bare -n 1 --diff --resume ab.json -- sh -c "$job" >output
    says '^The output is doubtful in stdout: line 1 has 85 with stock and 9999 with pgshim'
    holds '.output | .result == "doubtful" and .files[0].doubtful[0].pgshim == "9999"' ab.json
    pgshim ab --bare -n 1 --diff --resume ab.json -- sh -c "$job" >output
    says '^In every line of stdout something varies'
    ITS=9999 fails pgshim ab --bare --diff -- sh -c "$job"
    says '^The output differs'
}

stops() {
    saved 100,100.1,99.9,100,100 100,100.1,99.9,100,100.1
    pgshim ab --bare --precision ' 1 %' --resume ab.json -- true >output
    says '^No difference larger than 0.4%'
    says 'so nothing was run'
    holds '.stopped == "precision" and (.runs | length) == 10 and
        (.measures[0] | .verdict == "noise" and .conclusion == "same" and .more_runs == 0)' ab.json
    saved 100,110,90 100,110,90
    fails pgshim ab --bare --precision 1 --budget 0:04:00 --resume ab.json -- true
    says 'budget of 240 s was too small .* a run takes about 90.0 s'
    says 'Not yet within \+/- 1%: that takes about 1400 more runs'
    holds '.stopped == "budget" and (.runs | length) == 6 and
        (.measures[0] | .verdict == "noise" and .conclusion == "unknown" and .more_runs == 220)' ab.json
    fails pgshim ab --bare --budget 100ms -- sleep 100
    says '^Run warm-up-1, with pgshim, had not ended when the budget of 100 ms was spent. It hangs'
    never_says 'too small|no stock run'
}

from_a_file() {
    local sample
    stand_in
    for sample in ab_0.1.json ab.json; do
        { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$SAMPLES/$sample"; } >ab.json
        fails pgshim ab --budget 1ms --resume ab.json -- mpirun -n 2 ./pgshim-demo
        holds "$(jq -c '[.measures[0] | .change, .change_high]' "$SAMPLES/$sample") as [\$change, \$high]
            | .measures[0] | (.change - \$change | fabs) + (.change_high - \$high | fabs) < 1e-6" ab.json
    done
    diff <(jq -c '.measures[] | [.measure, .after_calls, .after_engine, (.change * 1e4 | round)]' ab.json) \
        <(jq -c '.measures[] | [.measure, .after_calls, .after_engine, (.change * 1e4 | round)]' "$SAMPLES/ab.json")
    cp "$SAMPLES/ab_0.1.json" ab.json
    refuses 'another size of job: it made 2060002 calls a run' ab --resume ab.json -- mpirun -n 2 ./pgshim-demo
    EDIT='.calls |= [.[0] | .calls = 2060002]' pgshim ab -n 1 --resume ab.json -- mpirun -n 2 ./pgshim-demo >output
    says '^6 stock and 6 pgshim runs in 2 batches'
    says 'Only the wall time is known of 10 of the runs'
    holds '.batches[0].measures[2].measure == "allreduce"' ab.json
}

refusals() {
    stand_in
    pgshim ab -n 1 --warmup 0 --resume ab.json -- mpirun app
    cp ab.json before
    refuses 'from another command' ab --resume ab.json -- mpirun other
    says 'there: mpirun app'
    refuses 'another choice of --bare' ab --bare --resume ab.json -- mpirun app
    PGSHIM_VERIFY=1 refuses 'another PGSHIM_VERIFY' ab --resume ab.json -- mpirun app
    EDIT='.ranks = 64' refuses 'another size of job: it had 2 ranks.* has 64 ranks' ab --resume ab.json -- mpirun app
    cmp ab.json before
    SLURM_NTASKS=4 pgshim ab --bare -n 1 --resume bare.json -- true
    SLURM_NTASKS=8 refuses 'another size of job' ab --bare --resume bare.json -- true
    fails pgshim ab --bare -n 1 --resume held.json --check "'$BUILD/pgshim' ab --resume held.json -- true" -- true
    says 'another `pgshim ab` is adding to held.json'
    head -c 300 before >ab.json
    refuses 'ab.json is truncated' ab --resume ab.json -- true
    jq '.runs[1].batch = 7' before >ab.json
    refuses 'row 2 of "runs"' ab --resume ab.json -- mpirun app
    cp "$SAMPLES/stock.json" ab.json
    refuses 'not from `pgshim ab`' ab --resume ab.json -- true
    refuses 'needs a plain file' ab --resume . -- true
    refuses 'a percentage such as' ab --matters 0.02 -- true
    refuses 'a time such as' ab --budget 1h30 -- true
    refuses 'a number such as' ab --rtol 0,001 -- true
    refuses 'not a valid regular expression' ab --ignore '(' -- true
}

outputs() {
    local job='echo "<b> pid $$"; [ "$PGSHIM_ENGINE" ] && echo E 1.0000D0 || echo E 1.001; echo done'
    fails pgshim ab --bare -n 2 --diff --resume ab.json --html=ab.html -- sh -c "$job"
    says '^The output differs in stdout of run pgshim-1: line 2 has 1.0000D0 with stock and 1.001'
    says '^ +1 +each \* +<b> pid \*$'
    never_says '<b>' ab.html
    says 1.001 pgshim-ab-*/pgshim-1/stdout
    holds '(.verdict | startswith("The output differs")) and .failed_runs == 0 and
        .output.files[0].difference == {run: "pgshim-1", line: 2, stock: "1.0000D0", pgshim: "1.001"}' ab.json
    fails pgshim ab --bare -n 1 --resume ab.json -- sh -c "$job"
    says '^From an earlier batch: The output differs'
    pgshim ab --bare -n 1 --atol 1d-2 --resume ab.json -- sh -c "$job"
    holds '.output | .result == "partly compared" and .files[0].uncompared_lines == 1' ab.json
    pgshim ab --bare -n 1 --rtol 1% --ignore '^don' --ignore pid --json=ab.json -- sh -c "$job"
    holds '.output | .result == "same" and .files[0].ignored_lines == 2' ab.json
}

files() {
    pgshim ab --bare -n 2 --diff --diff-file 'a b' --diff-file bin --json=ab.json -- \
        sh -c 'echo 1 >"a b"; printf "\0\0%s" $$ >bin'
    holds '[.output.files[].result] == ["not compared", "same", "not compared"]' ab.json
    fails pgshim ab --bare -n 1 --diff-file out -- sh -c '[ -z "$PGSHIM_ENGINE" ] || echo 1 >out'
    says 'run pgshim-1 did not write out'
}

reports() {
    stand_in
    PGSHIM_VERIFY=1 EDIT='if env.PGSHIM_VERIFY then .verified_calls = 4000 else . end' \
        pgshim ab -n 2 --json=ab.json -- mpirun >output
    says '^PGSHIM_VERIFY checked 8000 calls of pgshim'
    holds '.verified_calls == 8000' ab.json
    EDIT='.partial = true' fails pgshim ab -- mpirun
    says 'run stock-1 never reached MPI_Finalize'
    EDIT='.calls = [{collective: "allreduce", engine: "self", calls: 600, bytes: 8, seconds: 2},
        {collective: "alltoallv", engine: "mpi", reason: "route table", calls: 6, bytes: 8, seconds: 8}]
        | .wall_seconds = 5' pgshim ab -n 1 --json=ab.json -- mpirun >output
    holds '[.measures[1:][] | .measure, .after_calls] == ["all collectives", 6, "alltoallv", 6]' ab.json
    holds '.verdict | endswith("No call went through an engine of pgshim.")' ab.json
    jq '.partial = true' "$SAMPLES/pgshim.json" >partial.json
    pgshim report "$SAMPLES/stock.json" partial.json >output
    says '^The two cannot be compared: job B never reached MPI_Finalize'
}

check "one command line, resubmitted, adds batches" resubmitted
check "a batch that is killed keeps its finished runs" killed
check "the next batch compares what a killed one left, or says that it cannot" killed_outputs
check "new flags for the output get their runs, however narrow the interval" new_flags
check "batches must agree in the settings that bear on the runs" settings
check "no file serves two flags" one_file_twice
check "a mismatch that may be chance leads as doubtful, and does not last" doubts
check "a narrow interval or a spent budget starts no run" stops
check "real files of both releases open, and take more runs" from_a_file
check "a file from another job, a damaged one and bad flags get their cause" refusals
check "a difference in the output leads, fails, and is remembered" outputs
check "named files: text, binary, and not written" files
check "verified calls, partial reports, and calls of one rank" reports
finish
