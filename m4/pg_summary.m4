dnl PG_SUMMARY(FEATURE, STATE): adds a line to the summary that ends configure.
AC_DEFUN([PG_SUMMARY], [pg_summary="$pg_summary
$(printf '  %-22s %s' "$1" "$2")"])

AC_DEFUN([PG_SUMMARY_PRINT], [printf '\n%s will be installed in %s with:%s\n\n' \
    "$PACKAGE_STRING" "$prefix" "$pg_summary"])
