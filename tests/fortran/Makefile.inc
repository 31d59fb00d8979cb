SCRIPT_TESTS += tests/fortran/bindings.sh
EXTRA_DIST += tests/fortran/collectives.F90 tests/fortran/lib.sh tests/fortran/loader.c \
	tests/fortran/mixed.c tests/fortran/stub.c tests/fortran/timed.F90 tests/fortran/traffic.F90 \
	tests/fortran/halves.c tests/fortran/requests.F90
