check_PROGRAMS += tests/pg/collectives tests/pg/coordinator tests/pg/lifetime
PG_TEST_LIBS = libpg.la $(LEAK_CHECK_LDFLAGS) -lm

tests_pg_collectives_CFLAGS = $(BASE_CFLAGS)
tests_pg_collectives_LDFLAGS = -no-install
tests_pg_collectives_LDADD = $(PG_TEST_LIBS)
tests_pg_coordinator_CFLAGS = $(BASE_CFLAGS)
tests_pg_coordinator_LDFLAGS = -no-install
tests_pg_coordinator_LDADD = $(PG_TEST_LIBS)
tests_pg_lifetime_CFLAGS = $(BASE_CFLAGS)
tests_pg_lifetime_LDFLAGS = -no-install
tests_pg_lifetime_LDADD = $(PG_TEST_LIBS)

check_PROGRAMS += tests/pg/means
tests_pg_means_SOURCES = tests/pg/means.c tests/pg/means.h
tests_pg_means_CFLAGS = $(BASE_CFLAGS)
tests_pg_means_LDFLAGS = -no-install
tests_pg_means_LDADD = $(PG_TEST_LIBS)

check_PROGRAMS += tests/pg/misfits
tests_pg_misfits_CFLAGS = $(BASE_CFLAGS)
tests_pg_misfits_LDFLAGS = -no-install
tests_pg_misfits_LDADD = $(PG_TEST_LIBS)

SCRIPT_TESTS += \
	tests/pg/coordinators.sh \
	tests/pg/groups.sh \
	tests/pg/hosts.sh \
	tests/pg/joining.sh \
	tests/pg/means.sh \
	tests/pg/mpi.sh \
	tests/pg/product.sh
EXTRA_DIST += tests/pg/blocks.h tests/pg/check.h tests/pg/lib.sh tests/pg/mpi_error.c \
	tests/pg/torchrun.sh

UNITS += tests/pg/parsers tests/pg/wire
tests_pg_parsers_CFLAGS = $(UNIT_CFLAGS)
tests_pg_parsers_LDFLAGS = -Wl,--wrap=getaddrinfo,--wrap=gethostname
tests_pg_parsers_LDADD = $(UNIT_LIBS)
tests_pg_wire_CFLAGS = $(UNIT_CFLAGS)
tests_pg_wire_LDFLAGS = -Wl,--wrap=socket,--wrap=clock_gettime
tests_pg_wire_LDADD = $(UNIT_LIBS)

UNITS += tests/pg/notes tests/pg/secrets
tests_pg_notes_CFLAGS = $(UNIT_CFLAGS)
tests_pg_notes_LDADD = $(UNIT_LIBS)
tests_pg_secrets_CFLAGS = $(UNIT_CFLAGS)
tests_pg_secrets_LDADD = $(UNIT_LIBS)

UNITS += tests/pg/patience
tests_pg_patience_CFLAGS = $(UNIT_CFLAGS)
tests_pg_patience_LDFLAGS = -Wl,--wrap=sched_yield
tests_pg_patience_LDADD = $(UNIT_LIBS)
