SCRIPT_TESTS += tests/legacy/aside.sh tests/legacy/callers.sh
SCRIPT_TESTS += tests/legacy/fortran.sh tests/legacy/interfaces.sh
EXTRA_DIST += tests/harness/slurm-hosts tests/legacy/collectives.F90 tests/legacy/endless.c \
    tests/legacy/large.c tests/legacy/lib.sh tests/legacy/loader.c tests/legacy/mixed.c \
    tests/legacy/nine.h tests/legacy/profiled.c tests/legacy/sessions.c tests/legacy/slurm.sh \
    tests/legacy/stub.c tests/legacy/tool.c
EXTRA_DIST += tests/legacy/aside.c tests/legacy/layer.c tests/legacy/own_names.c \
    tests/legacy/parallel.c tests/legacy/plugins.c tests/legacy/pretend.c
