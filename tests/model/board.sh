#!/bin/bash
# Checks every state of the models of non-blocking calls, and that the models can fail.
# PGTEST_MODEL_STEPS above 3 raises the bounds.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/model/lib.sh
. "$SRC/tests/model/lib.sh"
more=$((${PGTEST_MODEL_STEPS:-3} - 3))
PAN_FLAGS=(-O$((more > 0 ? 2 : 0)))

large_search() {
    PAN_FLAGS=(-O2)
    "$@"
}

MODEL=$SRC/tests/model/board.pml
check "board: no stale read, and each rank can finish alone" large_search holds -DCALLS=$((3 + more))
check "board: a cell that is reused early is lost" stalls -DCELL_IS_FREE=true
check "board: so is one whose reader says that a later call has finished" \
    stalls -DFINISHED=call -DMAY_BE_MUTUAL=false
check "board: a ring that grows without its cells stalls" stalls -DCOPIES_CELLS=false
check "board: a rank that looks at the baton it has passed reads its own notice" \
    breaks '.*payload' -DSKIPS_OWN=false

MODEL=$SRC/tests/model/vote.pml
check "vote: one answer for all, on 2 ranks" holds -DCALLS=$((5 + more))
check "vote: one answer for all, on 3 ranks" holds -DRANKS=3 -DCALLS=$((2 + more))
check "vote: a rank that looks before it enters differs" breaks '.*answer' -DENTERS_FIRST=false
check "vote: so does an objector that looks before it announces" breaks '.*answer' -DANNOUNCES_FIRST=false
check "vote: a mark that is reused early is misread" breaks '.*answer' -DIS_TOO_LATE=false
finish
