libengines_la_SOURCES += \
	gpu/gpu.h \
	gpu/ipc.h \
	gpu/kernel.h \
	gpu/lane.h \
	gpu/mean.h \
	gpu/memory.h \
	gpu/runtime.h

if HAVE_GPU
libengines_la_SOURCES += \
	gpu/gpu.c \
	gpu/kernel.c \
	gpu/lane.c \
	gpu/lender.c gpu/borrower.c \
	gpu/mean.c \
	gpu/memory.c \
	gpu/runtime.c
else
libengines_la_SOURCES += gpu/without_gpu.c
endif

if HAVE_CUDA
libengines_la_CPPFLAGS += $(CUDA_CPPFLAGS)
libengines_la_SOURCES += gpu/cuda/driver.c gpu/cuda/driver.h gpu/cuda/runtime.c
endif
