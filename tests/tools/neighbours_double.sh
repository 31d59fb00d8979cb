#!/bin/bash
# Stands in for a launcher and pgshim-bench, with made-up figures. It lists its jobs in ./started.
# ./story may change the variables below, by $limit (the eager limit, if one is set) and $job.
# shellcheck disable=SC2034

echo "$PGSHIM_ROUTES $1 $PGSHIM_TRANSPORT" >>started
[ "$1" = --neighbours ] || exec cat "${0%/*}/samples/bench.csv"
mapfile -t jobs <started
job=${#jobs[@]} limit=
[[ $PGSHIM_TRANSPORT =~ eager_limit=([0-9]+)K ]] && limit=${BASH_REMATCH[1]}
mpi=openmpi-4.1.4 ranks=2 label="tuned: $PGSHIM_TRANSPORT" far=1 middle=10 flood=100 unaided=100 memory=1
# shellcheck disable=SC1091
. ./story

printf '%s\n' "a launcher's banner" "# mpi: $mpi" "# ranks a host: $ranks" "# $label" \
    unit,figure,bytes,value,distance_ns "us,send,8,$far,$((50 * far))" \
    "us,sendrecv,32000,$((middle * far)),$((50 * far))" "us,flood,1000,$((flood * far)),$((50 * far))" \
    "messages,unaided,1000,$unaided,0" "percent,memory,48000,$memory,0"
