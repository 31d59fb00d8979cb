libengines_la_SOURCES += \
	group/group.c group/group.h \
	group/guard.c \
	group/hang.c group/hang.h \
	group/lengths.c group/lengths.h \
	group/ordered.c group/ordered.h \
	group/routes.c group/routes.h \
	group/serial.c group/serial.h \
	group/verify.c group/verify.h \
	group/layout.c group/layout.h \
	group/job.c group/job.h group/open.c \
	group/roster.c group/roster.h \
	group/setup.c \
	group/two_level.c group/two_level.h group/two_level_blocks.c group/two_level_stages.h

libengines_la_SOURCES += group/device.h
if HAVE_CUDA
libengines_la_SOURCES += \
	group/device.c \
	group/device_direct.c group/device_direct.h \
	group/device_plan.c group/device_plan.h \
	group/device_team.c group/device_team.h \
	group/device_window.c group/device_window.h
endif
