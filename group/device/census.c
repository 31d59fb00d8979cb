#include "group/device/census.h"

#include "gpu/gpu.h"
#include "group/device/device.h"

/* The longest period is prime, so that it does not keep step with a program's loop. */
enum { MISSES_BEFORE_BACKING_OFF = 16, VOTE_EVERY_CALLS = 61 };

static _Atomic unsigned seen; /* facts, of all the calls of this process */

void group_probe_note(struct group_probe *probe, bool has_found)
{
    probe->misses = has_found ? 0 : (uint8_t)(probe->misses + (probe->misses < UINT8_MAX));
    probe->gap_calls = 0;
    if (probe->misses > MISSES_BEFORE_BACKING_OFF)
        probe->gap_calls = (uint8_t)core_min(
            4 * (size_t)(probe->misses - MISSES_BEFORE_BACKING_OFF), VOTE_EVERY_CALLS - 1);
}

void group_device_note_buffer(const struct gpu_memory *memory)
{
    /* The host can reach managed memory, which alone has a context and cannot be shared. */
    bool is_out_of_reach = memory && (memory->can_share || !memory->context);
    unsigned facts = GROUP_PASSES_DEVICE | (is_out_of_reach ? GROUP_OUT_OF_REACH : 0U);

    if (facts & ~atomic_load_explicit(&seen, memory_order_relaxed))
        seen |= facts;
}

/* A CUDA-aware MPI may start the driver in any program, so it takes a context to tell. */
static bool works_on_gpu(void)
{
    int gpu;

    return gpu_is_started() && gpu_current(&gpu);
}

uint32_t group_own_flags(const struct group *group, bool has_device, bool looks_closely)
{
    bool (*suits)(bool) = group->options->stock_suits_gpu;

    if (!has_device && !(looks_closely && works_on_gpu()))
        return 0;

    uint32_t flags = GROUP_WORKS_ON_GPU | seen | (has_device ? GROUP_HAS_DEVICE : 0U);
    if (!suits || !suits(false))
        return flags;
    return flags | GROUP_STOCK_MOVES | (suits(true) ? GROUP_STOCK_REDUCES : 0U);
}

void group_device_take_census(struct group *group)
{
    group_probe_note(&group->gpu.probes.census, false);
    if (group->size > 1)
        (void)group_vote(group, &(uint32_t){group_own_flags(group, false, true)});
}
