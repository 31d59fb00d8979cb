TRIAL_SOURCES = tests/schedule/graph.c tests/schedule/graph.h \
	tests/schedule/trial.c tests/schedule/trial.h
MEMORY_LINK_SOURCES = tests/schedule/memory_link.c tests/schedule/memory_link.h $(TRIAL_SOURCES)

UNITS += tests/schedule/results
tests_schedule_results_SOURCES = tests/schedule/results.c $(MEMORY_LINK_SOURCES)
tests_schedule_results_CFLAGS = $(UNIT_CFLAGS)
tests_schedule_results_LDADD = $(UNIT_LIBS)

UNITS += tests/schedule/costs
tests_schedule_costs_SOURCES = tests/schedule/costs.c $(MEMORY_LINK_SOURCES)
tests_schedule_costs_CFLAGS = $(UNIT_CFLAGS)
tests_schedule_costs_LDADD = $(UNIT_LIBS)
