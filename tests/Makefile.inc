# Every test speaks TAP. Units are CMocka programs; scripts source tests/lib.sh.
TEST_EXTENSIONS = .sh
TAP_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_DRIVER = $(TAP_DRIVER)
SH_LOG_DRIVER = $(TAP_DRIVER)
LOG_COMPILER = $(top_srcdir)/tests/unit/run
AM_TESTS_ENVIRONMENT = export CMOCKA_MESSAGE_OUTPUT=TAP PGTEST_BUILD='$(abs_top_builddir)';

UNIT_CFLAGS = $(BASE_CFLAGS) $(CMOCKA_CPPFLAGS)
UNIT_LIBS = libengines.la tests/unit/libleaks.a $(LEAK_CHECK_EXITS) $(LEAK_CHECK_LDFLAGS) \
	$(CMOCKA_LIBS) -lm
UNITS =
SCRIPT_TESTS =

include tests/schedule/Makefile.inc
include tests/rdma/Makefile.inc
include tests/unit/Makefile.inc
include tests/model/Makefile.inc
include tests/pg/Makefile.inc
include tests/mpi/Makefile.inc
include tests/hosts/Makefile.inc
include tests/launch/Makefile.inc
include tests/gpu/Makefile.inc
include tests/tools/Makefile.inc
include tests/fortran/Makefile.inc
include tests/mpi4/Makefile.inc
include tests/profilers/Makefile.inc
include tests/report/Makefile.inc
include tests/callers/Makefile.inc
include tests/aside/Makefile.inc
include tests/site/Makefile.inc
include tests/slurm/Makefile.inc
include tests/packaging/Makefile.inc

if HAVE_CMOCKA
check_PROGRAMS += $(UNITS)
TESTS += $(UNITS)
endif
TESTS += $(SCRIPT_TESTS)
EXTRA_DIST += tests/lib.sh tests/quick tests/outside $(SCRIPT_TESTS)

.PHONY: check-quick
check-quick: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_LIBRARIES) $(check_LTLIBRARIES) $(check_PROGRAMS) >/dev/null
	@$(AM_TESTS_ENVIRONMENT) $(top_srcdir)/tests/quick $(TESTS)

clean-local:
	rm -rf tests/out
