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
