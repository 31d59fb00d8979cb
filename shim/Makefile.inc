lib_LTLIBRARIES += libpgshim.la
libpgshim_la_SOURCES = \
	shim/rows.h \
	shim/comm/life.c shim/comm/life.h \
	shim/comm/life_calls.def \
	shim/datatype/mirror.c shim/datatype/mirror.h \
	shim/datatype/pattern.c shim/datatype/pattern.h \
	shim/datatype/rows.c shim/datatype/rows.h \
	shim/device/copies.h \
	shim/launch/job.c shim/launch/job.h \
	shim/launch/launch.c shim/launch/launch.h \
	shim/launch/pmi.c \
	shim/names/entry.c shim/names/entry.h \
	shim/names/life.c \
	shim/names/name.c shim/names/name.h \
	shim/names/rebind.c \
	shim/names/requests.c \
	shim/names/served.c shim/names/served.h \
	shim/names/timed.c \
	shim/names/tools.c shim/names/tools.h \
	shim/names/unserved.c shim/names/unserved.h \
	shim/report/counters.c shim/report/counters.h \
	shim/report/destination.c shim/report/destination.h \
	shim/report/figures.c shim/report/figures.h \
	shim/report/json.c shim/report/print.h shim/report/table.c \
	shim/report/partial.c shim/report/partial.h \
	shim/report/stopwatch.c shim/report/stopwatch.h \
	shim/report/timed.def \
	shim/report/visits.c shim/report/visits.h \
	shim/report/write.c shim/report/write.h \
	shim/report/errand.c shim/report/errand.h \
	shim/report/folder.c shim/report/folder.h \
	shim/requests/calls.def \
	shim/requests/lock.c shim/requests/lock.h \
	shim/requests/requests.c shim/requests/requests.h \
	shim/start/asan.c \
	shim/start/fact.h \
	shim/start/forward.c \
	shim/start/site.c shim/start/site.h \
	shim/start/transport/ballot.c shim/start/transport/ballot.h \
	shim/start/transport/host.c shim/start/transport/host.h \
	shim/start/transport/transport.c shim/start/transport/transport.h \
	shim/traffic/calls.c shim/traffic/calls.def \
	shim/traffic/news.h \
	shim/traffic/traffic.c shim/traffic/traffic.h
libpgshim_la_LIBADD = libengines.la
libpgshim_la_LDFLAGS = -shared -avoid-version -Wl,--version-script=exports.map
EXTRA_libpgshim_la_DEPENDENCIES = exports.map
EXTRA_DIST += shim/names/exports.map.in
CLEANFILES += exports.map
exports.map: shim/names/exports.map.in shim/rows.h core/collectives.def
	$(AM_V_GEN)$(CC) -E -P -undef -iquote $(srcdir) -x c -o $@ $<

libpgshim_la_CPPFLAGS = $(AM_CPPFLAGS) $(PMIX_CPPFLAGS)
if HAVE_PMIX
libpgshim_la_SOURCES += \
	shim/launch/frame.c shim/launch/frame.h \
	shim/launch/pmix.c \
	shim/launch/pmix_helper.c shim/launch/pmix_helper.h
endif

# Compiled once for each ABI.
SHIM_ABI_FILES = \
	shim/args.h \
	shim/dispatch.h \
	shim/follow.h \
	shim/race.c shim/race.h \
	shim/run.c shim/run.h \
	shim/world.c shim/world.h \
	shim/abi/abi.h \
	shim/abi/adapter.c \
	shim/abi/collectives.c \
	shim/abi/fortran.c shim/abi/fortran.h \
	shim/comm/comm.c shim/comm/comm.h \
	shim/comm/coord.c shim/comm/coord.h \
	shim/comm/mailbox.c shim/comm/mailbox.h \
	shim/comm/peers.c shim/comm/peers.h \
	shim/comm/setup.c shim/comm/setup.h \
	shim/datatype/decode.c shim/datatype/decode.h \
	shim/datatype/footprint.c shim/datatype/footprint.h \
	shim/datatype/layout.c shim/datatype/layout.h \
	shim/datatype/types.c shim/datatype/types.h \
	shim/datatype/user_op.c shim/datatype/user_op.h \
	shim/describe/alias.c shim/describe/alias.h \
	shim/describe/blocks.h \
	shim/describe/call.h \
	shim/describe/describe.c shim/describe/describe.h \
	shim/describe/edges.c shim/describe/edges.h \
	shim/describe/reduction.h \
	shim/describe/side.h \
	shim/describe/span.h \
	shim/device/dense.h \
	shim/device/device.h \
	shim/device/shadow.h \
	shim/device/survey.h \
	shim/pack/edges.c shim/pack/edges.h \
	shim/pack/pack.c shim/pack/pack.h \
	shim/pack/pieces.c shim/pack/pieces.h \
	shim/pack/piecewise.c shim/pack/piecewise.h \
	shim/pack/ragged.c shim/pack/ragged.h \
	shim/report/combine.h \
	shim/report/lateness.c shim/report/lateness.h \
	shim/report/report.c shim/report/report.h \
	shim/requests/begin.c shim/requests/begin.h \
	shim/requests/charge.c shim/requests/charge.h \
	shim/requests/complete.c shim/requests/complete.h \
	shim/requests/completion.h \
	shim/requests/holds.c shim/requests/holds.h \
	shim/requests/ordered.c shim/requests/ordered.h \
	shim/requests/pending.c shim/requests/pending.h \
	shim/requests/persistent.c shim/requests/persistent.h \
	shim/requests/plan.c shim/requests/plan.h \
	shim/requests/route.c shim/requests/route.h \
	shim/requests/serve.c shim/requests/serve.h \
	shim/requests/shelf.c shim/requests/shelf.h \
	shim/requests/table.c shim/requests/table.h \
	shim/requests/wrapper.c shim/requests/wrapper.h \
	shim/start/aside.c shim/start/aside.h \
	shim/start/handshake.c shim/start/handshake.h \
	shim/start/serve.c shim/start/serve.h \
	shim/start/start.c shim/start/start.h \
	shim/stock/edges.c shim/stock/edges.h \
	shim/stock/large.c \
	shim/stock/narrow.c shim/stock/narrow.h \
	shim/stock/stock.c shim/stock/stock.h \
	shim/traffic/drain.c shim/traffic/drain.h \
	shim/watch/agree.c shim/watch/agree.h \
	shim/watch/guard.c shim/watch/guard.h \
	shim/watch/known.c shim/watch/known.h \
	shim/watch/meeting.c shim/watch/meeting.h \
	shim/watch/roll_call.c shim/watch/roll_call.h \
	shim/watch/watch.c shim/watch/watch.h

if HAVE_GPU
libpgshim_la_SOURCES += shim/device/copies.c
SHIM_ABI_FILES += shim/device/dense.c shim/device/device.c shim/device/shadow.c \
	shim/device/survey.c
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

noinst_LTLIBRARIES += libshim_standard.la
libpgshim_la_LIBADD += libshim_standard.la
libshim_standard_la_SOURCES = $(SHIM_ABI_FILES)
libshim_standard_la_CPPFLAGS = -I$(top_srcdir)/mpi/standard $(AM_CPPFLAGS)
