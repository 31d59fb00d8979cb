#!/bin/bash
# Checks every state of the model of the shared-memory protocol, and that the model can fail.
# PGTEST_MODEL_STEPS gives three ranks more calls than 2.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/model/lib.sh
. "$SRC/tests/model/lib.sh"
MODEL=$SRC/tests/model/shm.pml PAN_FLAGS=(-O1)

two=(-DRANKS=2 -DCELLS=4 -DSLOTS=2 -DSTEPS=6)
three=(-DRANKS=3 -DCELLS=2 -DSLOTS=1)
check "no stale read and no deadlock, 2 ranks" holds "${two[@]}"
check "no stale read and no deadlock, 3 ranks" holds "${three[@]}" -DSTEPS="${PGTEST_MODEL_STEPS:-2}"
check "boxes survive their counter's wrap" holds "${three[@]}" -DONLY_BOXES -DSTEPS=10 -DWRAP=4
check "the model notices a writer that does not wait for room" \
    breaks '.*payload' "${two[@]}" -DNO_WAIT_FOR_ROOM
check "the model notices a ring counter that wraps" breaks '.*payload' "${two[@]}" -DWRAP=4
finish
