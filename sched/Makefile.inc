libengines_la_SOURCES += \
	sched/engine.c \
	sched/frame.c \
	sched/halving.c \
	sched/limits.c \
	sched/lookout.c sched/lookout.h \
	sched/pattern.c sched/pattern.h \
	sched/relay.c \
	sched/ring.c \
	sched/sched.h \
	sched/steps.c sched/steps.h \
	sched/tree.c
