SCRIPT_TESTS += tests/gpu/amd.sh tests/gpu/doubles.sh tests/gpu/pg.sh tests/gpu/routes.sh \
	tests/gpu/spans.sh
EXTRA_DIST += tests/gpu/abi.c tests/gpu/calls.h tests/gpu/calls_cuda.h tests/gpu/calls_hip.h \
	tests/gpu/hip_cases.c
EXTRA_DIST += tests/gpu/cases.c tests/gpu/figures.c tests/gpu/leaks.supp tests/gpu/lib.sh \
	tests/gpu/real tests/gpu/routes.c tests/gpu/spans.c tests/gpu/trial.h

# The doubles go by the real libraries' sonames.
GPU_TEST_CFLAGS = $(BASE_CFLAGS) $(CUDA_CPPFLAGS) $(NCCL_CPPFLAGS) $(HIP_CPPFLAGS)
check_LTLIBRARIES =

if HAVE_CUDA
check_LTLIBRARIES += tests/gpu/libcuda.la tests/gpu/libnccl.la
tests_gpu_libcuda_la_SOURCES = tests/gpu/fake_cuda.c tests/gpu/fake_gpu.c tests/gpu/fake.h
tests_gpu_libcuda_la_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_libcuda_la_LDFLAGS = -rpath /nowhere -version-info 1
tests_gpu_libcuda_la_LIBADD = -L.libs -l:libengines.a
EXTRA_tests_gpu_libcuda_la_DEPENDENCIES = libengines.la
tests_gpu_libnccl_la_SOURCES = tests/gpu/fake_nccl.c
tests_gpu_libnccl_la_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_libnccl_la_LDFLAGS = -rpath /nowhere -version-info 2
tests_gpu_libnccl_la_LIBADD = tests/gpu/libcuda.la -L.libs -l:libengines.a
endif

if HAVE_HIP
check_LTLIBRARIES += tests/gpu/libfake_hip.la tests/gpu/libfake_rccl.la
tests_gpu_libfake_hip_la_SOURCES = tests/gpu/fake_hip.c tests/gpu/fake_gpu.c tests/gpu/fake.h
tests_gpu_libfake_hip_la_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_libfake_rccl_la_SOURCES = tests/gpu/fake_nccl.c
tests_gpu_libfake_rccl_la_CFLAGS = $(GPU_TEST_CFLAGS) -DFAKE_RCCL

check_LTLIBRARIES += tests/gpu/rocm5/libamdhip64.la tests/gpu/rocm5/librccl.la
tests_gpu_rocm5_libamdhip64_la_SOURCES =
tests_gpu_rocm5_libamdhip64_la_LDFLAGS = -rpath /nowhere -version-info 5
tests_gpu_rocm5_libamdhip64_la_LIBADD = tests/gpu/libfake_hip.la
tests_gpu_rocm5_librccl_la_SOURCES =
tests_gpu_rocm5_librccl_la_LDFLAGS = -rpath /nowhere -version-info 1
tests_gpu_rocm5_librccl_la_LIBADD = tests/gpu/libfake_rccl.la tests/gpu/rocm5/libamdhip64.la \
	-L.libs -l:libengines.a
EXTRA_tests_gpu_rocm5_librccl_la_DEPENDENCIES = libengines.la

check_LTLIBRARIES += tests/gpu/rocm6/libamdhip64.la tests/gpu/rocm6/librccl.la
tests_gpu_rocm6_libamdhip64_la_SOURCES =
tests_gpu_rocm6_libamdhip64_la_LDFLAGS = -rpath /nowhere -version-info 6
tests_gpu_rocm6_libamdhip64_la_LIBADD = tests/gpu/libfake_hip.la
tests_gpu_rocm6_librccl_la_SOURCES =
tests_gpu_rocm6_librccl_la_LDFLAGS = -rpath /nowhere -version-info 1
tests_gpu_rocm6_librccl_la_LIBADD = tests/gpu/libfake_rccl.la tests/gpu/rocm6/libamdhip64.la \
	-L.libs -l:libengines.a
EXTRA_tests_gpu_rocm6_librccl_la_DEPENDENCIES = libengines.la

check_LTLIBRARIES += tests/gpu/rocm7/libamdhip64.la tests/gpu/rocm7/librccl.la
tests_gpu_rocm7_libamdhip64_la_SOURCES =
tests_gpu_rocm7_libamdhip64_la_LDFLAGS = -rpath /nowhere -version-info 7
tests_gpu_rocm7_libamdhip64_la_LIBADD = tests/gpu/libfake_hip.la
tests_gpu_rocm7_librccl_la_SOURCES =
tests_gpu_rocm7_librccl_la_LDFLAGS = -rpath /nowhere -version-info 1
tests_gpu_rocm7_librccl_la_LIBADD = tests/gpu/libfake_rccl.la tests/gpu/rocm7/libamdhip64.la \
	-L.libs -l:libengines.a
EXTRA_tests_gpu_rocm7_librccl_la_DEPENDENCIES = libengines.la
endif

if HAVE_GPU
check_PROGRAMS += tests/gpu/kernels
tests_gpu_kernels_SOURCES = tests/gpu/kernels.c tests/gpu/device.h
tests_gpu_kernels_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_kernels_LDADD = libengines.la

check_PROGRAMS += tests/gpu/groups
tests_gpu_groups_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_groups_LDADD = libpg.a libengines.la $(LIBPG_LIBS) $(LEAK_CHECK_LDFLAGS)

check_PROGRAMS += tests/gpu/means
tests_gpu_means_CFLAGS = $(GPU_TEST_CFLAGS)
tests_gpu_means_LDADD = libpg.a libengines.la $(LIBPG_LIBS) $(LEAK_CHECK_LDFLAGS)
endif
