AC_PREREQ([2.69])
AC_INIT([pgshim], [0.2.0])

dnl Autoconf cleans up with `rm -f core ...`, which would stumble over our folder of that name.
rm() {
    if test "x$1 $2" = "x-f core"; then shift 2; command rm -f "$[]@"; else command rm "$[]@"; fi
}

AC_CONFIG_SRCDIR([core/call.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])
LT_INIT([pic-only])

dnl Before glibc 2.34 these parts of libc are files of their own.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [make warnings in the source errors (for developers)])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl The library finds the site's file from where it lies itself, since the prefix may be moved.
site_folder=`
    test "x$prefix" != xNONE || prefix=$ac_default_prefix
    test "x$exec_prefix" != xNONE || exec_prefix=$prefix
    eval "exec_prefix=\"$exec_prefix\""
    eval "realpath -ms --relative-to=\"$libdir\" \"$sysconfdir\""` ||
    AC_MSG_ERROR([realpath from GNU coreutils is needed])
AC_DEFINE_UNQUOTED([PGSHIM_SITE_FROM_LIBDIR], ["$site_folder/pgshim.conf"],
    [The site's file, from the folder of libpgshim.so.])

PG_MPI
PG_FFI
PG_PMIX
PG_VERBS
PG_GPU
PG_JANSSON

PG_CMOCKA
PG_LEAKS

AC_CONFIG_FILES([Makefile pg/pg.pc])
AC_OUTPUT
PG_SUMMARY_PRINT
