#!/bin/bash
# libpg under the real torchrun. Not part of `make check`, as PyTorch is a large install. From the
# build directory, after `make check`: TORCHRUN=VENV/bin/torchrun ../tests/pg/torchrun.sh
# shellcheck disable=SC2317 # check calls the functions
source "$(dirname "$0")/../lib.sh"
source "$SRC/tests/hosts/lib.sh"
source "$SRC/tests/pg/lib.sh"
TORCHRUN=${TORCHRUN:-torchrun}

one_host() { # FLAG...
    "${LIMIT[@]}" "$TORCHRUN" --no-python --nproc-per-node 3 --local-addr 127.0.0.1 "$@" \
        "$PROGRAMS/collectives" auto shm 3000 >output
    says "rank 2 of 3: gloo, shm"
}

new_port
check "a fixed port, which the agent holds" one_host --master-addr 127.0.0.1 --master-port "$MASTER_PORT"
check "--standalone" one_host --standalone

two_hosts() {
    need_hosts
    # shellcheck disable=SC2016 # the inner shell expands these
    on_hosts 2 bash -ec '/run/hosts/enter host2 "$0" --node-rank 1 "$@" & "$0" --node-rank 0 "$@"; wait $!' \
        "$TORCHRUN" --no-python --nnodes 2 --nproc-per-node 2 --master-addr host1 \
        "$PROGRAMS/collectives" gloo shm+tcp 3000 >output
    says "rank 3 of 4: gloo, shm\+tcp"
}
check "two hosts" two_hosts

finish
