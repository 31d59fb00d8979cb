libengines_la_SOURCES += \
	gpu/gpu.c gpu/gpu.h \
	gpu/ipc.h \
	gpu/kernel.h \
	gpu/lane.h \
	gpu/mean.h \
	gpu/memory.h \
	gpu/runtime.c gpu/runtime.h

if HAVE_GPU
libengines_la_SOURCES += \
	gpu/borrower.c \
	gpu/kernel.c \
	gpu/lane.c \
	gpu/lender.c \
	gpu/library.c gpu/library.h \
	gpu/mean.c \
	gpu/memory.c
endif

if HAVE_CUDA
libengines_la_CPPFLAGS += $(CUDA_CPPFLAGS)
libengines_la_SOURCES += gpu/cuda/driver.c gpu/cuda/driver.h gpu/cuda/runtime.c
endif

if HAVE_HIP
libengines_la_CPPFLAGS += $(HIP_CPPFLAGS)
libengines_la_SOURCES += gpu/hip/driver.c gpu/hip/driver.h gpu/hip/runtime.c
endif
