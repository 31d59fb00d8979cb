ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -iquote $(top_srcdir) -I$(top_srcdir)/include
BASE_CFLAGS = -std=c11 -pthread -fvisibility=hidden -ffp-contract=off -Wall -Wextra
# shim/names/name.h needs its jumps, also where CFLAGS has -O1 or no level.
AM_CFLAGS = $(BASE_CFLAGS) -O2 -foptimize-sibling-calls -Wconversion $(WERROR)
# Libtool compiles each file once: the objects are position-independent, also in archives.
AM_LIBTOOLFLAGS = --tag=disable-static
ARFLAGS = cr

bin_PROGRAMS =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
dist_man_MANS =
include_HEADERS = include/pg.h
CLEANFILES =
EXTRA_DIST = autogen.sh CHANGELOG.md LICENSE README.md docs scripts
EXTRA_DIST += pyproject.toml packaging/wheel/hook.py packaging/easybuild
TESTS =

# All below pg/ and shim/. libpgshim.so and libpg each hold a copy.
noinst_LTLIBRARIES += libengines.la
libengines_la_SOURCES =
libengines_la_LIBADD = -lm
libengines_la_CPPFLAGS = $(AM_CPPFLAGS)

include core/Makefile.inc
include sched/Makefile.inc
include shm/Makefile.inc
include mpi/Makefile.inc
include rdma/Makefile.inc
include tcp/Makefile.inc
include gpu/Makefile.inc
include nccl/Makefile.inc
include coord/Makefile.inc
include group/Makefile.inc
include pg/Makefile.inc

include shim/Makefile.inc
include bench/Makefile.inc
include tools/Makefile.inc
include packaging/Makefile.inc

include tests/Makefile.inc
