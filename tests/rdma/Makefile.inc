if HAVE_VERBS
RDMA_RANKS_SOURCES = tests/rdma/ranks.c tests/rdma/ranks.h tests/rdma/flaky.h \
	tests/unit/board.c tests/unit/board.h $(TRIAL_SOURCES)

check_PROGRAMS += tests/rdma/cases
tests_rdma_cases_SOURCES = tests/rdma/cases.c $(RDMA_RANKS_SOURCES)
tests_rdma_cases_CFLAGS = $(BASE_CFLAGS) $(VERBS_CPPFLAGS)
tests_rdma_cases_LDADD = libengines.la -lm

check_PROGRAMS += tests/rdma/figures
tests_rdma_figures_SOURCES = tests/rdma/figures.c $(RDMA_RANKS_SOURCES)
tests_rdma_figures_CFLAGS = $(BASE_CFLAGS) $(VERBS_CPPFLAGS)
tests_rdma_figures_LDFLAGS = -Wl,--wrap=memcpy,--wrap=memmove,--wrap=malloc,--wrap=calloc,--wrap=realloc
tests_rdma_figures_LDADD = libengines.la -lm

UNITS += tests/rdma/memory
tests_rdma_memory_CFLAGS = $(UNIT_CFLAGS) $(VERBS_CPPFLAGS)
tests_rdma_memory_LDADD = $(UNIT_LIBS)

UNITS += tests/rdma/ports
tests_rdma_ports_SOURCES = tests/rdma/ports.c tests/rdma/host.h
tests_rdma_ports_CFLAGS = $(UNIT_CFLAGS) $(VERBS_CPPFLAGS)
tests_rdma_ports_LDADD = $(UNIT_LIBS)

UNITS += tests/rdma/site
tests_rdma_site_SOURCES = tests/rdma/site.c tests/rdma/host.h
tests_rdma_site_CFLAGS = $(UNIT_CFLAGS) $(VERBS_CPPFLAGS)
tests_rdma_site_LDADD = $(UNIT_LIBS)
endif

EXTRA_DIST += tests/harness/rxe-guest
EXTRA_DIST += tests/rdma/as-host tests/rdma/flaky.c tests/rdma/handler.c \
	tests/rdma/job.sh tests/rdma/lib.sh
SCRIPT_TESTS += tests/rdma/failures.sh tests/rdma/programs.sh tests/rdma/verbs.sh
