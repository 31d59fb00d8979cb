libengines_la_SOURCES += \
	coord/hosts.c coord/hosts.h \
	coord/hub.c coord/hub.h \
	coord/job.c coord/job.h coord/list.c \
	coord/local.c coord/local.h \
	coord/mailbox.c coord/mailbox.h \
	coord/star.c coord/star.h \
	coord/wire.h
