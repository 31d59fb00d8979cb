EXTRA_DIST += tests/model/credits.pml tests/model/lib.sh tests/model/shm.pml
SCRIPT_TESTS += tests/model/credits.sh tests/model/shm.sh
