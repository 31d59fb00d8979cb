EXTRA_DIST += tests/harness/netns-hosts tests/hosts/lib.sh tests/hosts/no_disconnect.c tests/hosts/first_call.c
EXTRA_DIST += tests/hosts/lengths.c tests/hosts/post.c tests/hosts/races.c tests/hosts/rigged.c

UNITS += tests/hosts/two_level
tests_hosts_two_level_SOURCES = tests/hosts/two_level.c $(TRIAL_SOURCES)
tests_hosts_two_level_CFLAGS = $(UNIT_CFLAGS)
tests_hosts_two_level_LDADD = $(UNIT_LIBS)
SCRIPT_TESTS += tests/hosts/forward.sh tests/hosts/half_shimmed.sh tests/hosts/layouts.sh
SCRIPT_TESTS += tests/hosts/edges.sh tests/hosts/races.sh
