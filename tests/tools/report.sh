#!/bin/bash
# pgshim report, mostly on made-up files whose figures are easy to work out.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

table() {
    pgshim report "$SAMPLES/pgshim.json" >output
    says "^Collectives took 25.0% of the run. pgshim's engines had 95.0% "
    says '^allreduce +1 B to 8 B +shm +2000 +15.6 KiB +1.50 s +500 ms +1.00 s +1.50 ms$'
    says '^before set-up +32 +100 ms +.*Barrier'
    pgshim report --csv "$SAMPLES/pgshim.json" >output
    says '^bcast,513,4096,shm,10,40960,0.4,0.3,0.1,,,,,$'
}

least_fields() {
    echo '{"format": 1, "ranks": 2, "later": [], "calls": [{"collective": "scan",
        "engine": "mpi", "calls": 2, "bytes": 8, "reason": "a later reason"}]}' >r.json
    pgshim report --html=page.html r.json >output
    says '^scan +mpi +2 +8 B$'
    says '^a later reason +2$'
    never_says '\<(nan|inf)\>' page.html
}

stored_by_this_release() {
    pgshim report "$SAMPLES/whole.json" | tr '\n' ' ' >output
    says '^Report .* story, job 4711.0, .*, 3 ranks on 1 host'
    says 'MPI took 75.0% of the run.* 66.7% was waiting for late ranks; 100.0% of it for rank 1.* at most 25.0%'
    pgshim report "$SAMPLES/partial.json" | tr '\n' ' ' >output
    says 'partial.* recv'
}

two_jobs() {
    pgshim report "$SAMPLES/stock.json" "$SAMPLES/pgshim.json" >output
    says 'Wall time changed by -20.0%, but a single run cannot tell that from noise'
    says '^allreduce +3.50 s +1.60 s +-54.3% +2032 +shm$'
    jq '.wall_seconds = 1000' "$SAMPLES/stock.json" >long.json
    pgshim report long.json long.json | tr '\n' ' ' >output
    says 'take 0.4% .* too small a share to matter'
}

curves() {
    pgshim report "$SAMPLES/bench.csv" --html page.html >output
    says 'runs at 1.15x the speed of stock MPI, as the geometric mean of 5 points'
    [ "$(grep -c '<svg' page.html)" = 4 ]
    [ "$(grep -c '<circle' page.html)" = 20 ]
    never_says 'https?:|<script|<link|src=' page.html
}

libpg_results() {
    local format
    for format in csv tsv; do
        timeout 120 "$BUILD/pg-bench" --coordinator local -c allreduce,barrier -s 8,4K --rounds 1 --batch 0 \
            --$format >results
        pgshim report --html=page.html results >output
        says '^allreduce +1 +4 KiB +- +[0-9.]+ .?s +- +- '
        says '^barrier '
        says '<svg' page.html
        never_says '\<(nan|inf)\>' page.html
    done
}

names_stay_text() {
    jq '.mpi = "<script>a</script>" | .calls[0].collective = "=cmd|\"<b>\",x\u001b[2J"' \
        "$SAMPLES/pgshim.json" >'<i>.json'
    pgshim report --html=page.html --csv=table.csv '<i>.json' >output
    pgshim report --html '<i>.json' '<i>.json' >>page.html
    never_says '<(script|b|i)>' page.html
    says '&#60;script&#62;' page.html
    says "^\"'=cmd\|\"\"<b>\"\",x\?\[2J\",1," table.csv
    never_says $'\033'
}

saved_elsewhere() {
    local sample
    for sample in pgshim.json bench.csv; do
        { printf '\xef\xbb\xbf\r\n' && sed 's/$/\r/' "$SAMPLES/$sample"; } >saved
        diff <(pgshim report --csv saved) <(pgshim report --csv "$SAMPLES/$sample")
    done
    sed 's/[^,]*/"&"/g; s/,/;/g; 1i a title' "$SAMPLES/bench.csv" >saved
    diff <(pgshim report --csv saved) <(pgshim report --csv "$SAMPLES/bench.csv")
}

bad_files() {
    head -c 200 "$SAMPLES/pgshim.json" >file
    refuses 'file is truncated' report file
    head -c 150 "$SAMPLES/bench.csv" >file
    refuses 'line 2 has 9 fields.*truncated' report file
    sed 's/,/;/g; s/8\.0000/8,0000/' "$SAMPLES/bench.csv" >file
    refuses 'line 2: stock_us is "8,0000"' report file
    sed '$s/^allgather/Total/' "$SAMPLES/bench.csv" >file
    refuses 'line 6: "Total" is not a collective' report file
    jq '.format = 2' "$SAMPLES/pgshim.json" >file
    refuses 'format 2, from a newer pgshim' report file
    jq '.calls[1].calls = "many"' "$SAMPLES/pgshim.json" >file
    refuses 'row 2 of "calls"' report file
    echo '{"name": "other"}' >file
    refuses 'not a report' report file
    refuses 'neither a report' report "$SRC/LICENSE"
    refuses 'binary or UTF-16' report /bin/sh
    refuses 'is empty' report /dev/null
    refuses 'larger than the limit of 16 MiB' report /dev/zero
    refuses 'cannot read missing: No such file' report missing
    refuses 'cannot write none/page.html' report --html=none/page.html "$SAMPLES/pgshim.json"
    cp "$SAMPLES/pgshim.json" file
    refuses 'named twice' report --json=./file file
    refuses 'named twice' report --csv=out --html=out file
    refuses 'cannot write /dev/full' report --csv=/dev/full "$SAMPLES/pgshim.json"
}

check "a report as a table and as CSV" table
check "a report with only the first fields, and unknown ones" least_fields
check "reports with all of MPI, whole and partial" stored_by_this_release
check "two jobs compared" two_jobs
check "a benchmark's curves, on a page that needs nothing else" curves
check "pg-bench's results" libpg_results
check "names stay text" names_stay_text
check "files saved on Windows or by a spreadsheet" saved_elsewhere
check "bad files get their cause" bad_files
finish
