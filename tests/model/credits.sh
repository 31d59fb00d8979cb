#!/bin/bash
# Checks every state of the model of the RDMA credit protocol, and that the model can fail.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/model/lib.sh
. "$SRC/tests/model/lib.sh"
MODEL=$SRC/tests/model/credits.pml PAN_FLAGS=(-DBFS)

check "both ranks send, window 2" holds
check "one rank sends, window 4" holds -DSENDERS=1 -DWINDOW=4
check "one receive fewer brings RNR" breaks '.*receives' -DRECEIVES=3
check "an OFFER that is owed no NOTE stalls" breaks 0 -DSENDERS=1 -DWINDOW=4 -DOFFER_OWES_NOTE=false
check "counts that wrap at the window overwrite" breaks '.*in_use' -DWRAP=2
finish
