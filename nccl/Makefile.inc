libengines_la_SOURCES += nccl/comm.h nccl/gpu.h nccl/ipc.h nccl/kernel.h nccl/lane.h nccl/memory.h

if HAVE_CUDA
libengines_la_CPPFLAGS += $(CUDA_CPPFLAGS) $(NCCL_CPPFLAGS)
libengines_la_SOURCES += \
	nccl/driver.c nccl/driver.h \
	nccl/gpu.c \
	nccl/ipc.c \
	nccl/kernel.c \
	nccl/lane.c \
	nccl/mean.c nccl/mean.h \
	nccl/memory.c
if HAVE_NCCL
libengines_la_SOURCES += nccl/comm.c
else
libengines_la_SOURCES += nccl/without_nccl.c
endif
else
libengines_la_SOURCES += nccl/without_cuda.c nccl/without_nccl.c
endif
