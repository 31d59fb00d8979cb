#!/bin/bash
# MPI 4's sessions.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/../mpi/lib.sh"

sessions() {
    shimmed -n 2 "$(mpi_program mpi4/sessions.c)" "$@" >output 2>&1 || fail "$(cat output)"
    ! grep -q 'has no sessions' output || skip "this MPI has no sessions"
    says '^right on 2 ranks'
}

sessions_alone() {
    sessions
    warned_once 'uses MPI sessions alone'
}

sessions_beside_world() {
    PGSHIM_ENGINE=shm sessions world
    each_ran_only shm 6
    ! grep pgshim output
}

request_outlasts_world() {
    sessions world request
    counted 2 iallreduce mpi 'request of a session'
}

cases() {
    check "sessions alone run on stock MPI, with a warning" sessions_alone
    check "a session's communicator beside MPI_COMM_WORLD" sessions_beside_world
    check "its request outlasts MPI_Finalize" reported request_outlasts_world
}

each_mpi cases
finish
