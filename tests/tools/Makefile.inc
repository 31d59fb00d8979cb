UNITS += tests/tools/routes_test tests/tools/serial_test tests/tools/stats_test
UNITS += tests/tools/tuning_test
if HAVE_JANSSON
UNITS += tests/tools/compare_test tests/tools/diff_test tests/tools/plan_test
endif

tests_tools_compare_test_CFLAGS = $(UNIT_CFLAGS) $(JANSSON_CPPFLAGS)
tests_tools_compare_test_LDADD = libtools.la $(UNIT_LIBS)
tests_tools_diff_test_CFLAGS = $(UNIT_CFLAGS)
tests_tools_diff_test_LDADD = libtools.la $(UNIT_LIBS)
tests_tools_plan_test_SOURCES = tests/tools/plan_test.c tools/ab/plan.c tools/stats.c
tests_tools_plan_test_CFLAGS = $(UNIT_CFLAGS) $(JANSSON_CPPFLAGS)
tests_tools_plan_test_LDADD = $(UNIT_LIBS)
tests_tools_routes_test_CFLAGS = $(UNIT_CFLAGS)
tests_tools_routes_test_LDADD = $(UNIT_LIBS)
tests_tools_serial_test_CFLAGS = $(UNIT_CFLAGS)
tests_tools_serial_test_LDADD = $(UNIT_LIBS)
tests_tools_stats_test_SOURCES = tests/tools/stats_test.c tools/stats.c
tests_tools_stats_test_CFLAGS = $(UNIT_CFLAGS)
tests_tools_stats_test_LDADD = $(UNIT_LIBS)
tests_tools_tuning_test_CFLAGS = $(UNIT_CFLAGS)
tests_tools_tuning_test_LDADD = $(UNIT_LIBS)

SCRIPT_TESTS += \
	tests/tools/ab.sh \
	tests/tools/command.sh \
	tests/tools/escapes.sh \
	tests/tools/guards.sh \
	tests/tools/install.sh \
	tests/tools/report.sh \
	tests/tools/routes.sh \
	tests/tools/story.sh \
	tests/tools/survey.sh \
	tests/tools/transport.sh
EXTRA_DIST += \
	tests/tools/eager.c \
	tests/tools/escapes.c \
	tests/tools/escapes.cpp \
	tests/tools/faults.c \
	tests/tools/lib.sh \
	tests/tools/neighbours_double.sh \
	tests/tools/rank_order.c \
	tests/tools/samples \
	tests/tools/steady_clock.h \
	tests/tools/tables.h \
	tests/tools/uneven.c
