#include "shm/style.h"

#ifdef __x86_64__
#include <cpuid.h>

enum { FAMILY_ZEN_3_AND_4 = 0x19, FAMILY_ZEN_5 = 0x1a };

/* Kept, since CPUID traps in a virtual machine. */
static unsigned cpu_family(void)
{
    static _Atomic unsigned family;
    unsigned signature, unused;

    if (family == 0) {
        __cpuid(1, signature, unused, unused, unused);
        family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
    }
    return family;
}

struct shm_style shm_style_first(void)
{
    bool is_zen_5 = __builtin_cpu_is("amd") && cpu_family() >= FAMILY_ZEN_5;

    return (struct shm_style){SIZE_MAX, __builtin_cpu_is("intel") ? SHM_STREAM_MIN_BYTES : SIZE_MAX,
                              is_zen_5 ? SHM_STREAM_MIN_BYTES : SIZE_MAX};
}

bool shm_style_goes_by_distance(void)
{
    return __builtin_cpu_is("amd") && cpu_family() < FAMILY_ZEN_5;
}

/* On Zen 4, long chunks are faster through memory even inside an L3. Zen 3 has no AVX-512. */
void shm_style_set_distance(struct shm_style *style, bool is_far)
{
    bool is_zen_4 = cpu_family() == FAMILY_ZEN_3_AND_4 && __builtin_cpu_supports("avx512f");

    style->uncached_min_bytes = is_far ? SHM_STREAM_MIN_BYTES : is_zen_4 ? 16 * CORE_KIB : SIZE_MAX;
}
#else
struct shm_style shm_style_first(void)
{
    return (struct shm_style){SIZE_MAX, SIZE_MAX, SIZE_MAX};
}

bool shm_style_goes_by_distance(void)
{
    return false;
}

void shm_style_set_distance(struct shm_style *style, bool is_far)
{
    (void)style, (void)is_far;
}
#endif
