#!/bin/bash
# Jobs under a real Slurm, on two namespace hosts. Not part of `make check`: see scripts/test-slurm.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/hosts/lib.sh
. "$SRC/tests/hosts/lib.sh"

HOSTS=$SRC/tests/harness/slurm-hosts
# Alltoall between hosts stays with the MPI.
COLLECTIVES=(allreduce bcast barrier reduce_scatter{,_block} allgather{,v} reduce)

# Sets `app`, a checked run of those, and the `srun` and `preload` that suit this MPI.
prepare() {
    need_hosts
    preload=$(hosts_preload)$SHIM
    app=("$(mpi_program mpi/property.c)" 1 200 70000 world tame "${COLLECTIVES[@]}")
    srun=(srun --mpi=pmix)
    [ "$MPI_FAMILY" = openmpi ] || srun=(srun --mpi=pmi2)
}

# srun_takes ENGINE SRUN-ARG...
srun_takes() {
    prepare
    on_hosts 2 env LD_PRELOAD="$preload" PGSHIM_REPORT=report.json "${srun[@]}" "${@:2}" "${app[@]}" >output
    ran_all "$1"
}

ran_all() {
    local name
    for name in "${COLLECTIVES[@]}"; do
        ran "$name" "$1"
    done
    says "^checked $(calls '.*' "$1") calls"
}

export_option() {
    prepare
    on_hosts 2 "${srun[@]}" -N 2 -n 4 --export="ALL,LD_PRELOAD=$preload,PGSHIM_REPORT=report.json" \
        "${app[@]}" >output
    ran_all shm+mpi
}

export_none() {
    prepare
    on_hosts 2 env LD_PRELOAD="$preload" PGSHIM_REPORT=lost.json "${srun[@]}" -n 2 --export=NONE "${app[@]}"
    [ ! -e lost.json ] || fail "--export=NONE let the preload through"
    on_hosts 2 "${srun[@]}" -n 2 --export=NONE \
        /usr/bin/env LD_PRELOAD="$preload" PGSHIM_REPORT=report.json "${app[@]}" >output
    ran_all shm
}

# batch LINE...: runs a job script on both hosts, with the preload exported in it.
batch() {
    printf '%s\n' '#!/bin/bash -e' '#SBATCH --nodes=2 --ntasks-per-node=2 --output=output' \
        "export LD_PRELOAD=${preload@Q} PGSHIM_REPORT=report-%j.json" "$@" >job
    on_hosts 2 sbatch --wait job || fail "$(cat output)"
}

mpirun_in_sbatch() {
    prepare
    batch "${MPIRUN@Q} ${app[*]@Q}"
    mv report-1*.json report.json
    (($(jq .ranks report.json) == 4))
    ran_all shm+mpi
}

a_report_for_each_step() {
    prepare
    batch "${srun[*]} ${app[*]@Q}" "${srun[*]} -N 1 -n 2 ${app[*]@Q}"
    mv report-1.0.json report.json
    ran allreduce shm+mpi
    mv report-1.1.json report.json
    ran allreduce shm
}

# The ranks say when our engine is running; afterwards none may be left. Their segments have no names.
cancel() {
    prepare
    cat >steps <<'END'
set -e
job=$(sbatch --parsable -N 2 -n 4 --output=log --wrap="$*")
until [ "$(grep -sc 'busy on shm+mpi' log)" = 4 ]; do sleep 0.2; done
scancel "$job"
while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done
scontrol show job "$job" | grep JobState=CANCELLED
! pgrep -a -r R,S,D -x endless
END
    on_hosts 2 bash steps env LD_PRELOAD="$preload" "${srun[@]}" "$(mpi_program slurm/endless.c)"
}

cases() {
    check "srun on one host" srun_takes shm -N 1 -n 3
    check "srun on two hosts" srun_takes shm+mpi -N 2 -n 4 --distribution=block
    check "srun with cyclic placement" srun_takes shm+mpi -N 2 -n 5 --distribution=cyclic
    check "stray RANK and WORLD_SIZE lose to srun" srun_takes shm -N 1 -n 2 --export=ALL,RANK=0,WORLD_SIZE=7
    check "--export carries the preload" export_option
    check "--export=NONE drops the preload, and env brings it back" export_none
    check "mpirun inside sbatch" mpirun_in_sbatch
    check "%j gives each step its own report" a_report_for_each_step
    check "scancel ends every rank" cancel
}

each_mpi cases
finish
