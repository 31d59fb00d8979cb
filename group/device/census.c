#include "group/device/census.h"

#include "gpu/gpu.h"
#include "group/device/device.h"

/* The longest period is prime, so that it does not keep step with a program's loop. */
enum { MISSES_BEFORE_BACKING_OFF = 16, VOTE_EVERY_CALLS = 61 };

static atomic_bool has_seen_device;

void group_probe_note(struct group_probe *probe, bool has_found)
{
    probe->misses = has_found ? 0 : (uint8_t)(probe->misses + (probe->misses < UINT8_MAX));
    probe->gap_calls = 0;
    if (probe->misses > MISSES_BEFORE_BACKING_OFF)
        probe->gap_calls = (uint8_t)core_min(
            4 * (size_t)(probe->misses - MISSES_BEFORE_BACKING_OFF), VOTE_EVERY_CALLS - 1);
}

void group_device_note_buffer(void)
{
    if (!atomic_load_explicit(&has_seen_device, memory_order_relaxed))
        has_seen_device = true;
}

/* A CUDA-aware MPI may start the driver in any program, so it takes a context to tell. */
static bool works_on_gpu(void)
{
    int gpu;

    return gpu_is_started() && gpu_current(&gpu);
}

static uint32_t facts_of_stock(const struct group_options *options)
{
    if (!options->stock_suits_gpu || !options->stock_suits_gpu(false))
        return 0;
    return GROUP_STOCK_MOVES | (options->stock_suits_gpu(true) ? GROUP_STOCK_REDUCES : 0U);
}

uint32_t group_own_flags(const struct group *group, bool has_device, bool looks_closely)
{
    uint32_t flags = has_device ? GROUP_HAS_DEVICE : 0U;

    if (has_device || (looks_closely && works_on_gpu()))
        flags |= GROUP_HAS_CUDA | facts_of_stock(group->options) |
                 (has_device || has_seen_device ? GROUP_PASSES_DEVICE : 0U);
    return flags;
}

void group_device_take_census(struct group *group)
{
    group_probe_note(&group->gpu.probes.census, false);
    if (group->gpu.is_present && group->gpu.facts == 0 && group->size > 1)
        (void)group_vote(group, &(uint32_t){group_own_flags(group, false, true)});
}
