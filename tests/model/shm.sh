#!/bin/bash
# Checks every state of the models of the shared-memory protocol, and that the models can fail.
# PGTEST_MODEL_STEPS gives three ranks more steps than 3, and raises the other bounds too.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/model/lib.sh
. "$SRC/tests/model/lib.sh"
more=$((${PGTEST_MODEL_STEPS:-3} - 3))
# In the small searches, compiling takes most of the time.
PAN_FLAGS=(-O$((more > 0 ? 2 : 0)))

MODEL=$SRC/tests/model/shm.pml
# Step 6 is the first to use a place among the pages again.
one=(-DRANKS=2 -DKINDS=ONE_WRITER_KINDS -DSTEPS=$((6 + more)))
two=(-DRANKS=2 -DKINDS=SMALL_KINDS -DSTEPS=$((7 + more)))
three=(-DRANKS=3 -DKINDS=MIXED_KINDS -DSTEPS=$((3 + more)))
check "ring: no stale read and no deadlock, 1 writer" holds "${one[@]}"
check "ring: no stale read and no deadlock, 2 writers" holds "${two[@]}"
check "ring: no stale read and no deadlock, 3 ranks" holds "${three[@]}"
check "ring: no stale read and no deadlock, with spilt cells" holds "${one[@]}" -DSPILLS=true
check "ring: a reader that does not look again stalls" \
    stalls "${one[@]}" -DSPILLS=true -DLOOKS_AGAIN=false
check "ring: a cell that is reused early is misread" breaks '.*payload' "${one[@]}" -DCELL_NEEDS=0
check "ring: a buffer that is reused early is misread" \
    breaks '.*payload' "${one[@]}" -DBUFFER_NEEDS=0
check "ring: a page that passes to another rank is misread" \
    breaks '.*payload' "${two[@]}" -DFIRST_SPARE_PAGE=RANKS
check "ring: a page that does not wait for its writer is written off loan" \
    breaks '.*page_loan' "${one[@]}" -DLINES_FINISHED=PEERS_FINISHED
check "ring: a place among the pages that is reused early stalls" stalls "${two[@]}" -DTABLE_NEEDS=0
check "ring: a large step that is finished in a batch stalls" \
    stalls "${one[@]}" -DBUFFERS=1 -DFINISHES_NOW=false

MODEL=$SRC/tests/model/exchange.pml
check "exchange: one owner, no stale read and no deadlock" holds
check "exchange: cells that are not swapped lose a flag, and stall" stalls -DTURN=0
check "exchange: a box that is kept has two owners" breaks '.*owners' -DBOX_AFTER_POST=box

MODEL=$SRC/tests/model/edges.pml
steps=-DSTEPS=$((2 + more))
check "edges: every chunk is read once, and no deadlock" holds "$steps"
check "edges: a cell that is published before the pipe loses a message" \
    breaks '.*got' "$steps" -DPIPES_FIRST=false
check "edges: a flag without the turn is misread" breaks '.*owner' "$steps" -DTURNS_APART=1

MODEL=$SRC/tests/model/lines.pml
groups=(-DRANKS=3 -DGROUPS=$((more > 0 ? 4 : 3)) -DROOM=2)
check "lines: one answer a group, freed by the last, and refusals end" holds "${groups[@]}"
check "lines: without the standing refusal, answers differ" \
    breaks '.*answer' "${groups[@]}" -DREFUSAL_STANDS=false
check "lines: freed by the first to leave, they go too early" \
    breaks '.*left' "${groups[@]}" -DLAST_HAS_LEFT=true
check "lines: shares that do not sum to 0 refuse for good" \
    breaks '.*balance' "${groups[@]}" -DSHARE=1
finish
