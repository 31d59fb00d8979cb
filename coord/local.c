#include "coord/local.h"

#include <string.h>

static int allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    (void)coord;
    if (bytes > 0)
        memmove(all, mine, bytes);
    return CORE_OK;
}

static const struct core_coord_ops ops = {.allgather = allgather};

struct core_coord coord_local = {.ops = &ops, .rank = 0, .size = 1};
