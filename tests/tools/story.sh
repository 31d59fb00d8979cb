#!/bin/bash
# pgshim report on one report that times all of MPI, with figures that are easy to work out.
. "$(dirname "$0")/../lib.sh"
. "$SRC/tests/tools/lib.sh"

# made_up [JQ-FILTER]: writes r.json.
made_up() {
    jq "${1:-.}" >r.json <<'EOF'
{"format": 1, "ranks": 4, "hosts": 2, "mpi": "Open MPI v4.1.4", "version": "0.2.0", "program": "lmp",
 "date": "2027-01-02T09:43:09Z", "job": "4711.0", "host_names": ["n1", "n2"], "wall_seconds": 100,
 "cpu_seconds": 400, "late_seconds": 40,
 "late_ranks": [{"rank": 3, "host": "n2", "seconds": 36}, {"rank": 1, "host": "n1", "seconds": 4}],
 "totals": [
  {"kind": "all", "calls": 5448, "seconds": 200, "least_seconds": 30, "least_rank": 3, "most_seconds": 60, "most_rank": 0},
  {"kind": "collective", "calls": 4408, "seconds": 160, "least_seconds": 20, "least_rank": 3, "most_seconds": 50, "most_rank": 0},
  {"kind": "one-rank", "calls": 40, "seconds": 4, "least_seconds": 1, "least_rank": 0, "most_seconds": 1, "most_rank": 0},
  {"kind": "point-to-point", "calls": 600, "seconds": 8, "least_seconds": 1, "least_rank": 2, "most_seconds": 3, "most_rank": 1},
  {"kind": "wait", "calls": 400, "seconds": 28, "least_seconds": 5, "least_rank": 1, "most_seconds": 9, "most_rank": 2}],
 "calls": [
  {"collective": "allreduce", "engine": "shm+mpi", "calls": 4000, "bytes": 32000, "min_bytes": 1, "max_bytes": 8,
   "seconds": 40, "wait_seconds": 24, "late_seconds": 20, "least_seconds": 5, "most_seconds": 15},
  {"collective": "allreduce", "engine": "self", "calls": 40, "bytes": 320, "min_bytes": 1, "max_bytes": 8,
   "seconds": 4, "least_seconds": 1, "most_seconds": 1},
  {"collective": "bcast", "engine": "mpi", "reason": "before set-up", "calls": 8, "bytes": 64, "min_bytes": 1, "max_bytes": 8,
   "seconds": 12, "late_seconds": 10, "least_seconds": 1, "most_seconds": 4},
  {"collective": "ialltoallv", "engine": "mpi", "reason": "not done between hosts", "calls": 400, "bytes": 419430400,
   "min_bytes": 262145, "max_bytes": 2097152, "seconds": 108, "late_seconds": 10, "least_seconds": 14, "most_seconds": 31}],
 "other_calls": [
  {"call": "send", "kind": "point-to-point", "calls": 600, "bytes": 4800, "min_bytes": 1, "max_bytes": 8,
   "seconds": 8, "least_seconds": 1, "most_seconds": 3},
  {"call": "waitall", "kind": "wait", "calls": 400, "seconds": 28, "least_seconds": 5, "most_seconds": 9}]}
EOF
}

# Leaves the report of r.json in ./output, and as one line in ./prose.
show() {
    pgshim report "$@" r.json >output
    tr '\n' ' ' <output >prose
}

conclusion_leads() {
    made_up '.verified_calls = 4000'
    show
    [ "$(sed -n 2p output)" = \
        'lmp, job 4711.0, 2027-01-02T09:43:09Z, 4 ranks on 2 hosts (n1, n2), Open MPI v4.1.4, pgshim 0.2.0' ]
    sed -n 4p output | grep '^MPI took 50.0% of the run, and its collectives 40.0%'
    says '25.0% was waiting for late ranks; 90.0% of it for rank 3 \(n2\)' prose
    says 'had 25.0% of the time in collectives, and could save at most 25.0% of the run' prose
    says 'PGSHIM_VERIFY checked 4000 calls' prose
    never_says 'partial|.{121}'
}

sorted_with_totals() {
    made_up
    show
    [ "$(grep -Eo '^(all|collective +4|wait |point|one|ialltoallv|allreduce|bcast|total|waitall|send)[a-z]*' output | tr -d 4 | xargs)" = \
        "all collective wait point one ialltoallv allreduce bcast total waitall send allreduce total" ]
    says '^all +5448 +50.0 s +50.0% +30.0 s +3 +60.0 s +0$'
    says '^ +3 +n2 +9.00 s +90.0%$'
    says '^ialltoallv +256 KiB to 2 MiB +mpi \[1\] +400 +400 MiB +27.0 s +2.50 s +14.0 s +31.0 s +270 ms$'
    says '^total +4408 +400 MiB +40.0 s +10.0 s '
    says '^waitall +wait +400 +- +7.00 s +5.00 s +9.00 s +70.0 ms$'
    says '^total +1040 +5 KiB +10.0 s '
}

advice_that_matters() {
    made_up
    show
    says '^not done between hosts \[1\] +400 +27.0 s +use the blocking call'
    says '^before set-up \[2\] +8 +3.00 s$'
}

one_rank_is_apart() {
    made_up '.calls |= map(select(.engine != "shm+mpi"))'
    show
    says '^allreduce +1 B to 8 B +one-rank +40 '
    never_says "engines had" prose
    pgshim report --csv r.json r.json >output
    says '^all collectives,30,'
    pgshim report --csv --survey r.json >output
    says '^lmp,1,0,1,'
}

csv_adds_up() {
    made_up
    show --csv
    says '^collective,min_bytes,max_bytes,engine,calls,bytes,seconds_per_rank,waiting_seconds_per_rank,moving_seconds_per_rank,reason,advice,'
    says '^allreduce,1,8,shm\+mpi,4000,32000,10,6,4,,,5,5,15$'
    [ "$(awk -F, '{ calls += $5; seconds += $7 } END { print calls, seconds }' output)" = "4448 41" ]
}

partial() {
    made_up '. + {partial: true, counted_ranks: 1, wall_seconds: 400, inside: {call: "recv", seconds: 12.5}}
        | del(.late_ranks, (.. | objects | .late_seconds))'
    show
    sed -n 4p output | grep '^This report is partial'
    says 'inside recv for 12.5 s.*MPI took 50.0% of the run' prose
    says '^send +1 B to 8 B +point-to-point +600 +4.69 KiB +8.00 s +13.3 ms$'
    never_says 'least|Late ranks'
}

old_file_says_what_it_knows() {
    made_up '{format, ranks, hosts, mpi, wall_seconds, calls: [.calls[0] | del(.late_seconds, .least_seconds, .most_seconds)]}'
    show
    says '^4 ranks on 2 hosts, Open MPI v4.1.4$'
    says '^Collectives took 10.0% of the run'
    says '^allreduce .* 10.0 s +6.00 s +4.00 s +10.0 ms$'
    never_says 'MPI took|late|least|by kind|Other calls'
}

damaged_fields() {
    made_up '.totals[1].seconds = -1'
    refuses 'row 2 of "totals"' report r.json
    made_up 'del(.other_calls[0].call)'
    refuses 'row 1 of "other_calls"' report r.json
    made_up '.late_ranks[0].rank = 4'
    refuses 'damaged: the figures of "late_ranks"' report r.json
    made_up '.counted_ranks = 0'
    refuses 'damaged: .*counted_ranks' report r.json
    made_up '.wall_seconds = 1e300'
    refuses 'damaged: .*wall_seconds' report r.json
}

new_names_stay_text() {
    made_up '(.program, .job, .date, .version, .host_names[0], .late_ranks[0].host, .totals[2].kind,
        .other_calls[0].call, .other_calls[0].kind, .inside.call) = "<b>\u001b[2J\u202e" | .partial = true'
    show --html=page.html
    never_says '<b>' page.html
    never_says $'\033|\xe2\x80\xae'
    says '^<b>\?\[2J\?\?\?, job '
}

check "who ran, and then the conclusion" conclusion_leads
check "kinds and calls are sorted by time, with totals" sorted_with_totals
check "advice comes only where it would save a noticeable time" advice_that_matters
check "calls of one rank are neither served nor fallbacks" one_rank_is_apart
check "the CSV keeps its columns, and holds each collective once" csv_adds_up
check "a partial report says so, and has rank 0's times" partial
check "an older report says only what it knows" old_file_says_what_it_knows
check "damaged fields get their cause" damaged_fields
check "programs, hosts and calls stay text" new_names_stay_text
finish
