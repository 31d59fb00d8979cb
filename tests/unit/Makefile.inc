EXTRA_DIST += tests/unit/run tests/unit/unit.h
SCRIPT_TESTS += tests/unit/floors.sh

check_LIBRARIES = tests/unit/libleaks.a
tests_unit_libleaks_a_SOURCES = tests/unit/leaks.c

UNITS += tests/unit/kernels
tests_unit_kernels_SOURCES = tests/unit/kernels.c
tests_unit_kernels_CFLAGS = $(UNIT_CFLAGS)
tests_unit_kernels_LDADD = $(UNIT_LIBS)

UNITS += tests/unit/settings
tests_unit_settings_SOURCES = tests/unit/settings.c
tests_unit_settings_CFLAGS = $(UNIT_CFLAGS)
tests_unit_settings_LDADD = $(UNIT_LIBS)

UNITS += tests/unit/topology
tests_unit_topology_SOURCES = tests/unit/topology.c
tests_unit_topology_CFLAGS = $(UNIT_CFLAGS)
tests_unit_topology_LDADD = $(UNIT_LIBS)

UNITS += tests/unit/shm
tests_unit_shm_SOURCES = tests/unit/shm.c tests/unit/board.c tests/unit/board.h $(TRIAL_SOURCES)
tests_unit_shm_CFLAGS = $(UNIT_CFLAGS)
tests_unit_shm_LDADD = $(UNIT_LIBS)
