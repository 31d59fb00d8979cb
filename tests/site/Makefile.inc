UNITS += tests/site/file
tests_site_file_CFLAGS = $(UNIT_CFLAGS)
tests_site_file_LDADD = $(UNIT_LIBS)

SCRIPT_TESTS += tests/site/jobs.sh tests/site/module.sh
EXTRA_DIST += tests/site/bad_disk.c
