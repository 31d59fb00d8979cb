#include "shm/style.h"

#include "shm/cpu.h"

struct shm_style shm_style_first(void)
{
    bool is_intel = shm_cpu() == SHM_CPU_INTEL || shm_cpu() == SHM_CPU_ICE_LAKE;

    return (struct shm_style){SIZE_MAX, is_intel ? SHM_STREAM_MIN_BYTES : SIZE_MAX,
                              shm_cpu() == SHM_CPU_ZEN_5 ? SHM_STREAM_MIN_BYTES : SIZE_MAX};
}

bool shm_style_goes_by_distance(void)
{
    return shm_cpu() == SHM_CPU_AMD || shm_cpu() == SHM_CPU_ZEN_4;
}

/* On Zen 4, long chunks are faster through memory even inside an L3. */
void shm_style_set_distance(struct shm_style *style, bool is_far)
{
    size_t near_bytes = shm_cpu() == SHM_CPU_ZEN_4 ? 16 * CORE_KIB : SIZE_MAX;

    style->uncached_min_bytes = is_far ? SHM_STREAM_MIN_BYTES : near_bytes;
}
