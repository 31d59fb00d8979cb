libengines_la_SOURCES += \
	gpu/gpu.h \
	gpu/ipc.h \
	gpu/kernel.h \
	gpu/lane.h \
	gpu/mean.h \
	gpu/memory.h

if HAVE_CUDA
libengines_la_CPPFLAGS += $(CUDA_CPPFLAGS)
libengines_la_SOURCES += \
	gpu/cuda/driver.c gpu/cuda/driver.h \
	gpu/cuda/gpu.c \
	gpu/cuda/ipc.c \
	gpu/cuda/kernel.c \
	gpu/cuda/lane.c \
	gpu/cuda/mean.c \
	gpu/cuda/memory.c
else
libengines_la_SOURCES += gpu/without_cuda.c
endif
