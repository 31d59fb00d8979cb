libengines_la_SOURCES += rdma/rdma.h
if HAVE_VERBS
libengines_la_CPPFLAGS += $(VERBS_CPPFLAGS)
libengines_la_SOURCES += \
	rdma/device.c rdma/device.h \
	rdma/failure.c \
	rdma/link.c rdma/link.h \
	rdma/memory.c \
	rdma/peer.c \
	rdma/port.c rdma/port.h \
	rdma/transfer.c
else
libengines_la_SOURCES += rdma/absent.c
endif
