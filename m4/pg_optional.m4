dnl PG_OPTIONAL(name, NAME, HEADER, [LIBRARY], [FUNCTION], FEATURE, DEBIAN-PACKAGE)
dnl
dnl A dependency whose absence drops one feature. Adds --with-name[=PREFIX], and sets NAME_CPPFLAGS,
dnl NAME_LIBS, and HAVE_NAME as both a C macro and an Automake conditional. Without LIBRARY only the
dnl header is needed, which suits libraries that are opened at run time.
AC_DEFUN([PG_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@], [$6 (default: if found)])],
    [], [with_$1=check])
$2_CPPFLAGS=
$2_LIBS=
pg_have_$1=no
AS_CASE([$with_$1], [yes|no|check], [], [
    $2_CPPFLAGS="-isystem $with_$1/include"
    m4_ifnblank([$4], [$2_LIBS="-L$with_$1/lib -L$with_$1/lib64"])])
AS_IF([test "x$with_$1" != xno], [
    pg_saved_CPPFLAGS=$CPPFLAGS pg_saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $$2_CPPFLAGS" LIBS="$$2_LIBS $LIBS"
    AC_CHECK_HEADER([$3], [m4_ifblank([$4], [pg_have_$1=yes],
        [AC_CHECK_LIB([$4], [$5], [pg_have_$1=yes $2_LIBS="$$2_LIBS -l$4"])])], [], [
        #include <setjmp.h>
        #include <stdarg.h>
        #include <stddef.h>
        #include <stdint.h>])
    CPPFLAGS=$pg_saved_CPPFLAGS LIBS=$pg_saved_LIBS])
AS_IF([test $pg_have_$1 = yes], [
    AC_DEFINE([HAVE_$2], [1], [Define to 1 for: $6.])
    PG_SUMMARY([$6], [yes])
], [test "x$with_$1" = xno], [
    PG_SUMMARY([$6], [no (--without-$1)])
], [test "x$with_$1" = xcheck], [
    PG_SUMMARY([$6], [no: needs $3 ($7, or --with-$1=PREFIX)])
], [
    AC_MSG_ERROR([--with-$1 was given, but $3 or its library is missing; install $7])
])
AC_SUBST([$2_CPPFLAGS])
AC_SUBST([$2_LIBS])
AM_CONDITIONAL([HAVE_$2], [test $pg_have_$1 = yes])
])
