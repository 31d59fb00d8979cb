/* Whether a preload can take a program's MPI calls, judged from its file without running it. */
#pragma once

#include "mpi/library.h"

/* The MPIs of one ABI. */
struct binary_family {
    const char *name;
    bool is_built;
};

/* By enum mpi_abi. Those that no build serves have no name. */
extern const struct binary_family binary_families[];

enum binary_outlook { BINARY_YES, BINARY_NO, BINARY_UNKNOWN };

/* `out_reason` gets the cause and the fix. */
enum binary_outlook binary_inspect(const char *path, const char **out_reason);
