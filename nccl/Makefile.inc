libengines_la_SOURCES += nccl/abi.h nccl/comm.c nccl/comm.h
