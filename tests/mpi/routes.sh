#!/bin/bash
# Which calls pgshim takes, which it leaves to MPI, and what the report says of each.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

every_collective() {
    local collective
    run 2 routes each_twice through_pmpi
    for collective in "${COLLECTIVES[@]}"; do
        counted 4 "$collective" shm
    done
    counted 0 '.*' mpi
    jq -e '.format == 1 and .ranks == 2' report.json
    jq -e '[.calls[] | select(.collective == "allreduce") | .bytes] | sort == [24, 160000]' report.json
}

first_calls_are_served() {
    PGSHIM_SETUP_CALLS=50 run 2 routes two_hundred_bcasts hundred_sums
    counted 400 bcast shm
    counted 200 allreduce shm
    says_nothing_of pgshim
}

forced_engines() {
    PGSHIM_ENGINE=' Shm ' run 2 routes each_twice
    ran_only '.*' shm
    PGSHIM_ENGINE=MPI run 2 routes each_twice
    counted 36 '.*' mpi PGSHIM_ENGINE=mpi
}

chosen_collectives() {
    PGSHIM_COLLECTIVES='Allreduce, bcast' run 2 routes each_twice
    counted 8 'allreduce|bcast' shm
    counted 28 '.*' mpi 'not in PGSHIM_COLLECTIVES'
    PGSHIM_COLLECTIVES=^alltoall run 2 routes each_twice
    counted 4 alltoall mpi 'not in PGSHIM_COLLECTIVES'
    counted 32 '.*' shm
}

left_to_mpi() {
    local job=(run 2 routes empty_calls user_op intercommunicator hundred_sums user_op empty_calls)
    PGSHIM_ENGINE=shm "${job[@]}"
    counted 38 '.*' mpi
    counted 234 '.*' shm
    PGSHIM_ENGINE=shm reported "${job[@]}"
    counted 32 '.*' mpi 'empty call'
    counted 6 '.*' mpi intercommunicator
    counted 234 '.*' shm
}

invalid_arguments() {
    run 2 errors returned
    counted 36 '.*' shm
    reported run 2 errors returned
    counted 36 '.*' shm
    ran '.*' mpi 'invalid argument'
    reported run 2 errors nested
    counted 2 bcast mpi 'invalid argument'
}

fatal_errors() {
    local program
    program=$(mpi_program mpi/errors.c)
    fails shimmed -n 2 "$program" fatal
    says_nothing_of 'pgshim(\[[0-9]+\])?:|Segmentation'
    fails shimmed -n 1 "$program"
    says 'before (MPI_INIT|initializing)|not initialized'
}

abort_ends_the_job() {
    local status=0
    shimmed -n 2 "$(mpi_program mpi/errors.c)" aborted || status=$?
    ((status == 42)) || fail "ended with status $status, not 42"
}

# malformed VARIABLE VALUE ACCEPTED-REGEX
malformed() {
    export "$1=$2"
    fails shimmed -n 2 "$(mpi_program mpi/routes.c)" each_twice
    says "pgshim.*$1=$2.*$3"
    says_nothing_of 'done:'
}

malformed_on_one_rank() {
    local program
    program=$(mpi_program mpi/routes.c)
    fails shimmed -n 1 "$program" each_twice : -n 1 env PGSHIM_SHM_MAX=lots "$program" each_twice
    says 'pgshim.*PGSHIM_SHM_MAX=lots.*8K'
    says_nothing_of 'done:'
}

misspelt_setting() {
    PGSHIM_ENGIN=mpi on_shm 2 routes each_twice
    (($(grep -c 'PGSHIM_ENGIN .*PGSHIM_ENGINE' output) == 1)) || fail "there should be one warning"
}

silent_unless_asked() {
    run 2 routes each_twice user_op
    [ "$(cat output)" = $'done: each_twice\ndone: user_op' ] || fail "pgshim printed something"
    [ "$(ls -A)" = $'output\ntally' ] || fail "pgshim left files: $(ls -A)"
}

report_as_table() {
    PGSHIM_REPORT=1 shimmed -n 2 "$(mpi_program mpi/routes.c)" hundred_sums empty_calls >stdout 2>output
    cat output
    says 'allreduce .*shm .*200'
    says 'empty call'
    ! grep allreduce stdout || fail "the table belongs on stderr"
}

report_name_has_job_and_process() {
    PGSHIM_REPORT=$PWD/run-%j-%p.json run 2 routes hundred_sums
    mv run-[!%]*-[0-9]*.json report.json
    counted 200 allreduce shm
    [ "$(echo *)" = 'output report.json' ] || fail "pgshim left files: $(echo *)"
}

report_cannot_be_written() {
    PGSHIM_REPORT=$PWD/missing/report.json fails shimmed -n 2 "$(mpi_program mpi/routes.c)" each_twice
    says 'pgshim.*missing/report.json.*No such file'
    says_nothing_of 'done:'
}

all_cases() {
    check "shm takes every collective, and PMPI calls are left alone" reported every_collective
    check "the first calls are served, also in a script that sets PGSHIM_SETUP_CALLS" first_calls_are_served
    check "PGSHIM_ENGINE forces shm or stock" reported forced_engines
    check "PGSHIM_COLLECTIVES chooses" reported chosen_collectives
    check "intercommunicators and empty calls go to MPI" left_to_mpi
    check "invalid arguments get the MPI's own errors" invalid_arguments
    check "fatal errors are the MPI's own" fatal_errors
    check "MPI_Abort ends ranks that wait" abort_ends_the_job
    check "a malformed engine stops the job" malformed PGSHIM_ENGINE fast 'auto, shm'
    check "a malformed list stops the job" malformed PGSHIM_COLLECTIVES allreduce,sendrecv 'bcast, barrier'
    check "a malformed setting on one rank stops the job" malformed_on_one_rank
    check "a misspelt setting gets one warning" misspelt_setting
    check "there is no output unless asked for" silent_unless_asked
    check "PGSHIM_REPORT=1 prints a table" report_as_table
    check "the report's name may hold %j and %p" report_name_has_job_and_process
    check "a report that cannot be written stops the job at its start" report_cannot_be_written
}

each_mpi all_cases
finish
