#!/bin/bash
# What the shim reports of runs whose story is known; see story.c.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"
# shellcheck source=tests/fortran/lib.sh
. "$SRC/tests/fortran/lib.sh"
# shellcheck source=tests/hosts/lib.sh
. "$SRC/tests/hosts/lib.sh"

story() {
    mpi_program report/story.c -rdynamic -ldl
}

# tell RANKS CASE
tell() {
    rm -f clock
    passes shimmed -n "$1" "$(story)" "$2"
}

# gives JQ-FILTER JSON: in the filter, `units` rounds seconds to those of story.c.
gives() {
    local got
    got=$(jq -c 'def units: . / 100000 | round;
        def late: [.late_ranks[] | [.rank, (.seconds | units)] | select(.[1] > 0)];
        def total($kind): .totals[] | select(.kind == $kind);
        def others: [.other_calls[] | "\(.call) \(.calls) \(.bytes // "-")"] | sort | join(", ");'"$1" report.json)
    [ "$got" = "$2" ] || fail "$1 gives $got, not $2: $(cat report.json)"
}

one_late() {
    PGSHIM_ENGINE=$1 tell 3 one_late
    counted 30 allreduce "$1"
    counted 30 allreduce self
    gives '.calls[0] | [.seconds, .late_seconds, .least_seconds, .most_seconds | units]' '[90,60,10,40]'
    gives '[(.late_seconds, .wall_seconds | units), late]' '[60,40,[[1,60]]]'
    gives '[total("all") | .calls, (.seconds | units), .least_rank]' '[60,90,1]'
    gives '[total("collective", "one-rank").calls]' '[30,30]'
}

conclusion() {
    PGSHIM_ENGINE=mpi PGSHIM_REPORT=1 tell 3 one_late
    says '^MPI took 75.0% of the run, and its collectives 75.0%'
    says '66.7% was waiting for late ranks; 100.0% of it for rank 1\.$'
    says '^pgshim could save at most 25.0% of the run'
    says 'set PGSHIM_ENGINE=auto'
    says '^total +all +60 '
    PGSHIM_ENGINE=mpi PGSHIM_REPORT=1 tell 2 other_calls
    says 'could save at most 0.0% of the run, too little to notice'
    says_nothing_of 'set PGSHIM_ENGINE=auto'
}

other_shapes() {
    PGSHIM_ENGINE=mpi tell 3 other_shapes
    gives '[.calls[] | [.collective, (.seconds, .late_seconds | units)]]' '[["alltoallv",7,4],["bcast",4,4]]'
    gives 'late | sort' '[[0,4],[2,4]]'
}

late_in_one_half() {
    PGSHIM_ENGINE=mpi tell 4 late_in_one_half
    gives late '[[3,5]]'
}

late_to_a_request() {
    PGSHIM_ENGINE=$1 tell 2 late_to_a_request
    counted 2 iallreduce "$1"
    gives '[(total("collective", "wait", "all").seconds | units), late]' '[4,0,4,[[1,4]]]'
}

mixed_wait() {
    PGSHIM_ENGINE=$1 tell 2 mixed_wait
    gives '[total("collective", "wait").seconds | units]' '[0,3]'
}

# late_in CASE JSON
late_in() {
    tell 2 "$1"
    gives late "$2"
}

errors() {
    tell 1 errors
    gives '[.other_calls[] | select(.call == "iprobe").calls]' '[1]'
}

spawns() {
    [ "$MPI_FAMILY" = openmpi ] || skip "this MPI cannot spawn"
    tell 2 spawns
    gives .ranks 2
    mv report-spawned-*.json report.json
    gives .ranks 1
}

to_stdout() {
    echo "an earlier line" >log
    # shellcheck disable=SC2016 # for that shell
    shimmed -n 1 sh -c 'PGSHIM_REPORT=/dev/stdout "$0" errors >>log' "$(story)"
    says '^an earlier line' log
    says '^\{"format": 1' log
}

many_calls() {
    tell 2 many_calls
    gives '[.calls[0].seconds, .late_seconds, (.late_ranks[] | .rank, .seconds) | . / 2500000 | round]' '[18,10,0,7,0,3]'
}

between_hosts() {
    need_hosts
    TEST_SKEW=1 placed '1 2 1' "$(story)" one_late other_shapes
    gives '[.calls[] | select(.engine != "self") | .late_seconds | units]' '[60,4,4]'
    gives '[.host_names, .late_ranks[0].host]' '[["host1","host2"],"host2"]'
}

other_calls() {
    tell 2 other_calls
    gives others '"file_close 2 -, file_open 2 -, file_write_at_all 2 480, iprobe 2 -, irecv 1 24, put 2 32, recv 1 800, send 1 24, send 1 800, send 2 0, wait 1 -, win_create 2 -, win_fence 4 -, win_free 2 -"'
    gives '[.other_calls[:3][] | [.call, (.seconds, .least_seconds | units)]]' '[["win_fence",4,0],["wait",2,0],["recv",1,0]]'
    gives '[total("all") | (.seconds | units), .most_rank]' '[7,0]'
}

only_collectives() {
    PGSHIM_TIME_ALL=0 tell 2 orphans
    counted 10 allreduce shm
    gives '[.totals, .other_calls]' '[null,[]]'
}

from_fortran() {
    [ "$1" != USE_F08 ] || not_on_intel "has an mpi_f08 for Intel's compiler only"
    fortran_object "$1" timed
    mpifort -o app "$object"
    passes shimmed -n 2 ./app
    gives others '"comm_dup 2 -, file_close 2 -, file_open 2 -, file_write 2 128, iprobe 2 -, irecv 2 24, send 2 24, wait 2 -, win_create 2 -, win_fence 2 -, win_free 2 -"'
}

# Like Darshan, it finds the MPI's function with dlsym. A plugin that has it keeps it to itself.
beside_an_io_tool() {
    c_library tool.so report/io_tool.c -ldl
    SHIM=$PWD/tool.so:$SHIM tell 2 other_calls
    says 'the tool saw a write'
    gives '[.other_calls[] | select(.call == "file_write_at_all").calls]' '[2]'

    c_library plain.so report/io_plugin.c
    c_library wrapped.so report/io_plugin.c "$SRC/tests/report/io_tool.c" -ldl
    "${CC:-cc}" -DHOST -o host "$SRC/tests/report/io_plugin.c" -ldl
    passes shimmed -n 1 ./host ./plain.so ./wrapped.so ./plain.so
    [ "$(tr '\n' ' ' <output)" = "./plain.so the tool saw a write ./wrapped.so ./plain.so " ]
}

# beside_a_tool before|after
beside_a_tool() {
    local preload=$SHIM:$PWD/tool.so
    [ "$1" = after ] || preload=$PWD/tool.so:$SHIM
    c_library tool.so profilers/tool.c
    SHIM=$preload passes shimmed -n 2 "$(mpi_program profilers/profiled.c)"
    says 'saw 1 Init, 1 Sendrecv_replace'
    gives '[.other_calls[] | select(.call == "sendrecv_replace") | .calls, .bytes > 0]' '[2,true]'
}

named() {
    local name=$'a "b"\\ \xc3\xa9\xff'
    cp "$(story)" "$name"
    passes shimmed -n 2 env SLURM_JOB_ID=4711 SLURM_STEP_ID=2 MY_KEY=secret "./$name" one_late
    gives '[.program, .job, .host_names, (.date | fromdate > 0)]' \
        '["a \"b\"\\ é?","4711.2",["'"$(hostname)"'"],true]'
    gives .version "\"$(sed -n 's/^PACKAGE_VERSION = //p' "$BUILD/Makefile")\""
    ! grep -E 'secret|one_late' report.json || fail "the report holds an argument or a variable"
}

killed() {
    shimmed -n 2 "$(story)" hangs >output 2>&1 &
    await jq -e '.inside.call == "recv"' report.json >/dev/null 2>&1
    # shellcheck disable=SC2016 # for awk
    await awk '/^pid/ { n++ } END { exit n < 2 }' output
    awk '/^pid/ { print $2 }' output | xargs kill -KILL || :
    ! wait $! || fail "the job was not killed"
    gives '[.partial, .ranks, .counted_ranks, .calls[0].calls, .late_seconds]' '[true,2,1,1,null]'
    gives 'total("point-to-point").seconds == .inside.seconds' true
}

exits() {
    shimmed -n 1 "$(story)" exits || :
    gives '[.partial, .calls[0].calls]' '[true,1]'
}

verified() {
    PGSHIM_VERIFY=1 run 2 routes hundred_sums
    warned_once 'PGSHIM_VERIFY checked 200 calls.* 0 more went to stock'
    PGSHIM_VERIFY=1 reported run 2 routes hundred_sums empty_calls
    gives '[.verified_calls, .partial]' '[200,null]'
    says "checked 200 calls.* $(calls '.*' mpi) more"
}

cases() {
    check "a late rank is found, in our engine" reported one_late shm
    check "a late rank is found, in stock MPI" reported one_late mpi
    check "a late root, and a rank that is late to an Alltoallv" reported other_shapes
    check "a request's wait counts once, in our engine" reported late_to_a_request shm
    check "a request's wait counts once, in stock MPI" reported late_to_a_request mpi
    check "a message beside our collective keeps its time" reported mixed_wait shm
    check "a message beside a stock collective keeps its time" reported mixed_wait mpi
    check "errors are the program's, and end no timing" reported errors
    check "every kind of call is timed" reported other_calls
    check "calls from mpif.h are timed" reported from_fortran MPIFH
    check "calls from mpi_f08 are timed" reported from_fortran USE_F08
    check "a tool before us and the report both see a call" reported beside_a_tool before
    check "a tool after us and the report both see a call" reported beside_a_tool after
    [[ $MPI_LIST == "$MPI:"* ]] || return 0
    check "PGSHIM_TIME_ALL=0 times only collectives" reported only_collectives
    check "the table leads with the conclusion" conclusion
    check "a rank is late only for its own communicator" reported late_in_one_half
    check "a sample of many calls finds the waiting" reported many_calls
    check "a late rank that runs ahead is found in the sample" reported late_in late_after_running_ahead '[[1,100]]'
    check "communicators without a parent are told apart" reported late_in orphans '[[1,5]]'
    check "a sender that is held waits for the rank that lags" reported late_in held_sender '[[1,2]]'
    check "a tool for I/O keeps its callers, and hides no call" reported beside_an_io_tool
    check "a spawned job has a report of its own" reported spawns
    check "a report on standard output keeps what is there" to_stdout
    check "late ranks are found between hosts whose clocks differ" reported between_hosts
    check "a report names its job, and holds no arguments or environment" reported named
    check "a job that is killed leaves a partial report" reported killed
    check "so does one that exits without MPI_Finalize" reported exits
    check "PGSHIM_VERIFY says how many calls it checked" verified
}

each_mpi cases
finish
