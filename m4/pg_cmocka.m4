AC_DEFUN([PG_CMOCKA], [PG_OPTIONAL([cmocka], [CMOCKA], [cmocka.h], [cmocka],
    [_cmocka_run_group_tests], [unit tests], [libcmocka-dev])])
