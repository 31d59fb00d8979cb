libengines_la_SOURCES += \
	group/connect.c group/connect.h \
	group/fabric.c group/fabric.h \
	group/findings.c group/findings.h \
	group/group.c group/group.h \
	group/hosts.c group/hosts.h \
	group/job.c group/job.h \
	group/lengths.c group/lengths.h \
	group/open.c \
	group/pair_link.c \
	group/race.c group/race.h \
	group/relay.c group/relay.h \
	group/roster.c group/roster.h \
	group/routes.c group/routes.h \
	group/setup.c \
	group/user_op.c group/user_op.h \
	group/device/device.h \
	group/guards/digests.c group/guards/digests.h \
	group/guards/guard.c group/guards/guard.h \
	group/guards/hang.c group/guards/hang.h \
	group/guards/ordered.c group/guards/ordered.h \
	group/guards/serial.c group/guards/serial.h \
	group/guards/twin.c group/guards/twin.h \
	group/guards/verify.c group/guards/verify.h \
	group/levels/alltoall.c \
	group/levels/blocks.c \
	group/levels/bundles.c group/levels/bundles.h \
	group/levels/edges.c group/levels/edges.h \
	group/levels/engine.c \
	group/levels/lane.c group/levels/lane.h \
	group/levels/levels.h \
	group/levels/post.c group/levels/post.h \
	group/levels/records.h \
	group/levels/rooted.c \
	group/levels/scan.c \
	group/levels/slices.c \
	group/levels/stages.c group/levels/stages.h \
	group/levels/whole.c

if HAVE_GPU
libengines_la_SOURCES += \
	group/device/backup.c group/device/backup.h \
	group/device/census.c group/device/census.h \
	group/device/device.c \
	group/device/direct.c group/device/direct.h \
	group/device/edges.c group/device/edges.h \
	group/device/muster.c group/device/muster.h \
	group/device/team.c group/device/team.h \
	group/device/window.c group/device/window.h \
	group/device/work.c group/device/work.h
endif
