EXTRA_DIST += tests/model/credits.pml tests/model/edges.pml tests/model/exchange.pml tests/model/lib.sh \
	tests/model/lines.pml tests/model/shm.pml
SCRIPT_TESTS += tests/model/credits.sh tests/model/shm.sh
