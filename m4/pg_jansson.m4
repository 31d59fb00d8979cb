AC_DEFUN([PG_JANSSON], [PG_OPTIONAL([jansson], [JANSSON], [jansson.h], [jansson], [json_loads],
    [the pgshim command], [libjansson-dev])])
