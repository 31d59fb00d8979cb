dnl PG_PMIX: the headers lie beside Open MPI's, or where pkg-config says. After PG_MPI.
AC_DEFUN([PG_PMIX], [
pg_pmix_flags=$OMPI_CPPFLAGS
pg_dir=$(pkg-config --variable=includedir pmix 2>&AS_MESSAGE_LOG_FD)
test -z "$pg_dir" || test "$pg_dir" = /usr/include || pg_pmix_flags="$pg_pmix_flags -isystem $pg_dir"
pg_outer_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $pg_pmix_flags"
PG_OPTIONAL([pmix], [PMIX], [pmix_server.h], [], [], [Open MPI from RANK], [libpmix-dev])
CPPFLAGS=$pg_outer_CPPFLAGS
PMIX_CPPFLAGS=${PMIX_CPPFLAGS:-$pg_pmix_flags}
])
