libengines_la_SOURCES += nccl/comm.h

if HAVE_NCCL
libengines_la_CPPFLAGS += $(NCCL_CPPFLAGS)
libengines_la_SOURCES += nccl/comm.c
else
libengines_la_SOURCES += nccl/without_nccl.c
endif
