SCRIPT_TESTS += tests/mpi4/large_counts.sh tests/mpi4/sessions.sh
EXTRA_DIST += tests/mpi4/forms.h tests/mpi4/large.c tests/mpi4/sessions.c tests/mpi4/sides.h
