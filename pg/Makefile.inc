# libpg: the API of include/pg.h, on its own copy of the engines.
noinst_LTLIBRARIES += libapi.la
libapi_la_SOURCES = \
	pg/api.h \
	pg/backend.c \
	pg/call.c \
	pg/collectives.c \
	pg/coord.c \
	pg/edges.c \
	pg/group.c \
	pg/mean.c pg/mean.h \
	pg/mpi.c \
	pg/op.c \
	pg/request.c \
	pg/step.c
if HAVE_GPU
libapi_la_SOURCES += pg/device.c pg/gpus.c pg/room.c pg/staging.c
else
libapi_la_SOURCES += pg/without_gpu.c
endif
libapi_la_CPPFLAGS = $(AM_CPPFLAGS) $(FFI_CPPFLAGS)
LIBPG_LIBS = $(FFI_LIBS) -lm

lib_LTLIBRARIES += libpg.la
libpg_la_SOURCES =
libpg_la_LIBADD = libapi.la libengines.la $(LIBPG_LIBS)
libpg_la_LDFLAGS = -version-info 2:0:1 -no-undefined -Wl,--version-script=$(srcdir)/pg/libpg.map
EXTRA_libpg_la_DEPENDENCIES = pg/libpg.map
EXTRA_DIST += pg/libpg.map

# The archive holds one object, in which all but the API is local, so that no name of ours can
# clash with one of the program's.
lib_LIBRARIES = libpg.a
libpg_a_SOURCES =
libpg_a_LIBADD = pg.$(OBJEXT)
pg.$(OBJEXT): libapi.la libengines.la
	$(AM_V_GEN)$(CC) -r -nostdlib -o $@.tmp -Wl,--whole-archive .libs/libapi.a .libs/libengines.a \
	    -Wl,--no-whole-archive && $(OBJCOPY) --localize-hidden $@.tmp $@ && rm $@.tmp

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = pg/pg.pc

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/average.c examples/coordinator.c examples/ring.c

PG_MANS = \
	man/connect_process_group.3 \
	man/pg.3 \
	man/pg_coord_init.3 \
	man/pg_group_all_reduce.3 \
	man/pg_group_gather.3 \
	man/pg_group_gpus.3 \
	man/pg_init.3 \
	man/pg_request_wait.3
dist_man_MANS += $(PG_MANS)

# Each further name in a page's NAME section gets a page that points to it: lines of "NAME PAGE".
pg_man_aliases = for page in $(notdir $(PG_MANS)); do \
	    sed -n '/^.SH NAME/,/^.SH SYNOPSIS/p' $(srcdir)/man/$$page | grep -o 'pg_[a-z_]*' | \
	    grep -vx "$${page%.3}" | sed "s/$$/ $$page/"; done
install-data-local: install-pg-aliases
uninstall-local: uninstall-pg-aliases
install-pg-aliases:
	$(MKDIR_P) "$(DESTDIR)$(man3dir)"
	$(pg_man_aliases) | while read -r name page; do \
	    echo ".so man3/$$page" >"$(DESTDIR)$(man3dir)/$$name.3" && \
	    chmod 644 "$(DESTDIR)$(man3dir)/$$name.3" || exit; done
uninstall-pg-aliases:
	$(pg_man_aliases) | while read -r name page; do rm -f "$(DESTDIR)$(man3dir)/$$name.3"; done
.PHONY: install-pg-aliases uninstall-pg-aliases
