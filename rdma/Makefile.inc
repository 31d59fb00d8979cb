libengines_la_SOURCES += rdma/rdma.h
if HAVE_VERBS
libengines_la_CPPFLAGS += $(VERBS_CPPFLAGS)
libengines_la_SOURCES += \
	rdma/connect.c \
	rdma/device.c rdma/device.h \
	rdma/failure.c \
	rdma/link.c rdma/link.h \
	rdma/memory.c \
	rdma/path.c rdma/path.h \
	rdma/peer.c \
	rdma/port.c rdma/port.h \
	rdma/rail.c \
	rdma/rival.c rdma/rival.h \
	rdma/site.c rdma/site.h \
	rdma/transfer.c
else
libengines_la_SOURCES += rdma/absent.c
endif
