EXTRA_DIST += tests/model/credits.pml tests/model/edges.pml tests/model/exchange.pml tests/model/lib.sh \
	tests/model/lines.pml tests/model/shm.pml tests/model/board.pml tests/model/vote.pml
SCRIPT_TESTS += tests/model/board.sh tests/model/credits.sh tests/model/shm.sh
