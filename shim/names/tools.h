/* PMPI tools that come before us, in LD_PRELOAD or in the program. Free of mpi.h. */
#pragma once

#include "core/util.h"

struct shim_tools {
    uint64_t digest; /* of the names of ours that they wrap */
    unsigned taken;  /* collectives that, in some spelling, go from them straight to PMPI */
};

struct shim_tools shim_tools_before_us(void);
