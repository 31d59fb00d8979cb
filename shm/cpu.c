#include "shm/cpu.h"

#ifdef __x86_64__
#include <cpuid.h>

enum { FAMILY_ZEN_5 = 0x1a };

/* Zen 4 shares its family with Zen 3, which has no AVX-512. */
static enum shm_cpu identify(void)
{
    unsigned signature, unused;

    if (__builtin_cpu_is("intel"))
        return __builtin_cpu_supports("avx512vbmi") ? SHM_CPU_ICE_LAKE : SHM_CPU_INTEL;
    if (!__builtin_cpu_is("amd"))
        return SHM_CPU_OTHER;
    __cpuid(1, signature, unused, unused, unused);
    if ((signature >> 8 & 0xf) + (signature >> 20 & 0xff) >= FAMILY_ZEN_5)
        return SHM_CPU_ZEN_5;
    return __builtin_cpu_supports("avx512f") ? SHM_CPU_ZEN_4 : SHM_CPU_AMD;
}
#else
static enum shm_cpu identify(void)
{
    return SHM_CPU_OTHER;
}
#endif

/* Kept, since CPUID traps in a virtual machine. */
enum shm_cpu shm_cpu(void)
{
    static _Atomic enum shm_cpu kind;

    if (kind == 0)
        kind = identify();
    return kind;
}
