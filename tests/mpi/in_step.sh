#!/bin/bash
# Every rank takes the same route, whatever differs between them.
# shellcheck source=tests/mpi/lib.sh
. "$(dirname "$0")/lib.sh"

# rank_1_has VARIABLE=VALUE...: two ranks with the preload, of which one has other settings.
rank_1_has() {
    local program
    program=$(mpi_program mpi/routes.c)
    shimmed -n 1 "$program" each_twice : -n 1 env "$@" "$program" each_twice
}

shared_setting_differs() {
    fails rank_1_has "$1"
    says "pgshim.*${1%=*}"
    says_nothing_of 'done:|WRONG'
}

forced_stock_still_compares() {
    PGSHIM_ENGINE=mpi shared_setting_differs PGSHIM_ENGINE=auto
}

local_settings_differ() {
    passes rank_1_has PGSHIM_LOG=debug PGSHIM_SHM_MAX=1G PGSHIM_ENGINE=' AUTO '
    ran_only '.*' shm
}

one_rank_at_its_cap() {
    passes rank_1_has PGSHIM_SHM_MAX=0
    ran_only '.*' mpi 'shared-memory cap reached'
    PGSHIM_ENGINE=shm fails rank_1_has PGSHIM_SHM_MAX=0
    says 'pgshim.*PGSHIM_SHM_MAX'
}

# nested_types RANKS SINGLE-COPY-MIN
nested_types() {
    PGSHIM_SINGLE_COPY_MIN=$2 on_shm "$1" derived no_copy_of_the_whole send_buffer_inside_the_result \
        random_types types_that_outlive_mpi odd_types thousands_of_types handles_that_come_back long_runs_apart
}

# The ranks' counts lie on both sides of the sizes by which they would choose to vote on a GPU route.
shorter_root_beside_a_gpu() {
    local cases=() round
    for ((round = 0; round < 8; round++)); do cases+=(bcast_from_a_shorter_root); done
    PGSHIM_GPU=on PGSHIM_GPU_MIN=600 on_shm 2 in_step "${cases[@]}" mixed_layouts
}

all_cases() {
    check "ranks describe the same data with different types" \
        on_shm 3 in_step mixed_layouts struct_against_packed empty_on_some_ranks \
        one_displaced_pair bcast_from_a_shorter_root
    if [ "$MPI_FAMILY" = openmpi ]; then
        PGSHIM_GPU=on check "random nested types, 3 ranks, beside a GPU" nested_types 3 0
        check "a Bcast from a shorter root, beside a GPU" shorter_root_beside_a_gpu
    else
        check "random nested types, 2 ranks, with single copy" nested_types 2 1
    fi
    check "one rank alone is in place" on_shm 2 in_step in_place_on_one_rank
    check "one of three ranks is in place" on_shm 3 in_step in_place_on_one_rank
    check "aliased buffers count as in place" on_shm 3 in_step aliased_allgather aliased_allreduce
    check "MPI_Comm_idup is pending during set-up" on_shm 2 in_step idup_pending_during_setup
    check "one rank has another engine" shared_setting_differs PGSHIM_ENGINE=mpi
    check "one rank has other collectives" shared_setting_differs PGSHIM_COLLECTIVES=bcast
    check "one rank has other chunks" shared_setting_differs PG_CHUNK_BYTES=5
    check "one rank is not forced to stock" forced_stock_still_compares
    check "local settings may differ" local_settings_differ
    check "one rank is not asked for a report" reported shared_setting_differs PGSHIM_REPORT=
    check "one rank is at its memory cap" reported one_rank_at_its_cap
}

each_mpi all_cases
finish
