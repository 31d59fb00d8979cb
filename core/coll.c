#include "core/coll.h"

const char *const core_coll_names[CORE_COLL_COUNT + 1] = {
#define COLLECTIVE(coll, c_name, name, ...) &#name[sizeof "mpi_" - 1],
#include "core/collectives.def"
#undef COLLECTIVE
};

const char *const core_coll_mpi_names[CORE_COLL_COUNT] = {
#define COLLECTIVE(coll, c_name, ...) #c_name,
#include "core/collectives.def"
#undef COLLECTIVE
};

#define FORMS(c_name, name, NAME)          \
    {                                      \
#c_name, &#name[sizeof "mpi_" - 1] \
    }

static const struct {
    const char *mpi_name, *name;
} forms[CORE_COLL_COUNT][CORE_FORM_COUNT] = {
#define PERSISTENT(c_name, name) FORMS(c_name##_init, name##_init, )
#define COLLECTIVE(coll, c_name, name, NAME, large, arguments, describer, traits, nonblocking, \
                   ...)                                                                        \
    {FORMS(c_name, name, NAME), FORMS nonblocking, PERSISTENT(c_name, name)},
#include "core/collectives.def"
#undef COLLECTIVE
};

const char *core_form_name(enum core_form form, enum core_coll coll)
{
    return forms[coll][form].name;
}

const char *core_form_mpi_name(enum core_form form, enum core_coll coll)
{
    return forms[coll][form].mpi_name;
}
