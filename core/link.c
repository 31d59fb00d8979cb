#include "core/link.h"

#include "core/settings.h"

struct core_link core_link_for(const struct core_team *team, const struct core_link_ops *ops,
                               size_t small_bytes)
{
    return (struct core_link){.ops = ops,
                              .rank = team->rank,
                              .size = team->size,
                              .small_bytes = small_bytes,
                              .chunk_bytes = core_settings.chunk_bytes,
                              .inflight = core_settings.inflight};
}
