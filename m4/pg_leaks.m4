dnl Sets LEAK_CHECK_LDFLAGS to what makes a test program fail if it leaks, or to nothing.
dnl LeakSanitizer needs ptrace at run time, and another sanitizer in CFLAGS rules it out.
AC_DEFUN([PG_LEAKS], [
AC_ARG_ENABLE([leak-check],
    [AS_HELP_STRING([--disable-leak-check], [do not link test programs with LeakSanitizer])])
AC_MSG_CHECKING([whether test programs can use LeakSanitizer])
pg_have_leaks=no
AS_CASE(["$enable_leak_check $CFLAGS"], [no\ * | *-fsanitize=*], [], [
    pg_saved_LDFLAGS=$LDFLAGS
    LDFLAGS="$LDFLAGS -fsanitize=leak"
    AC_RUN_IFELSE([AC_LANG_PROGRAM()], [pg_have_leaks=yes], [], [:])
    LDFLAGS=$pg_saved_LDFLAGS])
AC_MSG_RESULT([$pg_have_leaks])
AS_IF([test $pg_have_leaks = yes], [LEAK_CHECK_LDFLAGS=-fsanitize=leak])
AC_SUBST([LEAK_CHECK_LDFLAGS])
dnl For tests/unit/leaks.c. Automake takes a flag among libraries only from here.
AC_SUBST([LEAK_CHECK_EXITS], [-Wl,--wrap=_exit])
PG_SUMMARY([leak checks in tests], [$pg_have_leaks])
])
