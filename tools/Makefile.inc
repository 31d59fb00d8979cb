if HAVE_JANSSON
bin_PROGRAMS += pgshim
noinst_LTLIBRARIES += libtools.la
endif

# What reads, compares and shows results, and starts nothing.
libtools_la_SOURCES = \
	tools/chart.c tools/chart.h \
	tools/compare.c tools/compare.h \
	tools/diff/diff.c tools/diff/diff.h \
	tools/diff/pair.c tools/diff/pair.h \
	tools/diff/text.c tools/diff/text.h \
	tools/job.c tools/job.h tools/job_page.c \
	tools/page.c tools/page.h tools/page_table.c \
	tools/measure.c tools/measure.h \
	tools/stats.c tools/stats.h \
	tools/sweep.c tools/sweep.h \
	tools/tools.c tools/tools.h
libtools_la_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CPPFLAGS)
libtools_la_LIBADD = $(JANSSON_LIBS)

pgshim_SOURCES = \
	tools/ab/command.c tools/ab/flags.h \
	tools/ab/history.c tools/ab/history.h \
	tools/ab/output.c tools/ab/output.h \
	tools/ab/plan.c tools/ab/plan.h \
	tools/ab/results.c tools/ab/results.h \
	tools/ab/series.c tools/ab/series.h \
	tools/ab/settings.c tools/ab/settings.h \
	tools/ab/store.c tools/ab/store.h \
	tools/ab/trial.c tools/ab/trial.h \
	tools/benchmark.c tools/benchmark.h \
	tools/binary.c tools/binary.h \
	tools/check.c \
	tools/child.c tools/child.h \
	tools/info.c \
	tools/install.c tools/install.h \
	tools/main.c \
	tools/report.c \
	tools/run.c \
	tools/settings.c tools/settings.h \
	tools/survey/gain.c tools/survey/gain.h \
	tools/survey/show.c \
	tools/survey/survey.c tools/survey/survey.h \
	tools/survey/walk.c tools/survey/walk.h \
	tools/tune/command.c \
	tools/tune/figures.c tools/tune/figures.h \
	tools/tune/launch.c tools/tune/launch.h \
	tools/tune/rules.c tools/tune/rules.h \
	tools/tune/table.c tools/tune/table.h \
	tools/tune/transport.c tools/tune/transport.h \
	tools/tune/verdict.c tools/tune/verdict.h
pgshim_CPPFLAGS = $(AM_CPPFLAGS) $(JANSSON_CPPFLAGS) -DPGSHIM_BINDIR='"$(bindir)"' \
	-DPGSHIM_LIBDIR='"$(libdir)"' -DPGSHIM_MPI_LIST='"$(MPI_LIST)"'
# Those paths change when configure runs again.
PGSHIM_PATHS_OBJECT = tools/pgshim-install.$(OBJEXT)
$(PGSHIM_PATHS_OBJECT): config.status
pgshim_LDADD = libtools.la libbench.la libengines.la -lm
dist_man_MANS += man/pgshim.1 man/pgshim-routes.5
