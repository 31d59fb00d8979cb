lib_LTLIBRARIES += libpgshim.la
libpgshim_la_SOURCES = \
	shim/asan.c \
	shim/entry.c shim/entry.h \
	shim/forward.c \
	shim/launch/job.c shim/launch/job.h \
	shim/launch/launch.c shim/launch/launch.h \
	shim/launch/pmi.c \
	shim/life.c shim/life.h shim/life_calls.def \
	shim/name.h \
	shim/pattern.c shim/pattern.h \
	shim/rebind.c \
	shim/tools.c shim/tools.h \
	shim/traffic.c shim/traffic.h shim/traffic_calls.c shim/traffic_calls.def \
	shim/unserved.c shim/unserved.h \
	shim/report_file.c shim/report_file.h
libpgshim_la_LIBADD = libengines.la
libpgshim_la_LDFLAGS = -shared -avoid-version -Wl,--version-script=$(srcdir)/shim/exports.map
EXTRA_DIST += shim/exports.map

libpgshim_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CPPFLAGS)
if HAVE_PMIX
libpgshim_la_SOURCES += shim/launch/pmix.c shim/launch/pmix_helper.c shim/launch/pmix_helper.h
endif

# Compiled once for each ABI.
SHIM_ABI_FILES = \
	shim/adapter.c \
	shim/agree.c shim/agree.h \
	shim/alias.c shim/alias.h \
	shim/args.h \
	shim/aside.c shim/aside.h \
	shim/comm.c shim/comm.h \
	shim/coord.c shim/coord.h \
	shim/decode.c shim/decode.h \
	shim/describe.h \
	shim/dispatch.c shim/dispatch.h \
	shim/drain.c shim/drain.h shim/news.h \
	shim/fortran.c shim/fortran.h \
	shim/guard.c shim/guard.h \
	shim/handshake.c \
	shim/large.c shim/large.h shim/meeting.c shim/meeting.h shim/narrow.c \
	shim/layout.c shim/layout.h \
	shim/mailbox.c shim/mailbox.h \
	shim/pack.c shim/pack.h \
	shim/piecewise.c shim/piecewise.h \
	shim/ragged.c shim/ragged.h \
	shim/span.h \
	shim/report.c shim/report.h \
	shim/roll_call.c shim/roll_call.h \
	shim/setup.c shim/setup.h \
	shim/start.c \
	shim/types.c shim/types.h \
	shim/world.c shim/world.h

SHIM_ABI_FILES += shim/device.h
if HAVE_CUDA
SHIM_ABI_FILES += shim/device.c shim/device_shadow.c
endif

if HAVE_OMPI
noinst_LTLIBRARIES += libshim_ompi.la
libpgshim_la_LIBADD += libshim_ompi.la
libshim_ompi_la_SOURCES = $(SHIM_ABI_FILES)
libshim_ompi_la_CPPFLAGS = $(AM_CPPFLAGS) $(OMPI_CPPFLAGS)
endif

if HAVE_MPICH
noinst_LTLIBRARIES += libshim_mpich.la
libpgshim_la_LIBADD += libshim_mpich.la
libshim_mpich_la_SOURCES = $(SHIM_ABI_FILES)
libshim_mpich_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPICH_CPPFLAGS)
endif
