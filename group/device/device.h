/*
 * Calls whose buffers may be on a GPU: the nccl, cuda-ipc and cuda-staged routes. A group without
 * `gpu.is_present` has no use for any of this.
 */
#pragma once

#include "gpu/memory.h"
#include "group/group.h"

#ifdef HAVE_GPU

/* Whether these routes take the collective. If not, its device buffers are the caller's business.
 */
static inline bool group_device_offers(enum core_coll coll)
{
    return core_coll_has_data(coll) && !core_coll_scans(coll);
}

/* A quick way round group_device_try, for a call whose host route is ours. If true, its buffers are
 * the host's and it has no vote, and the caller must take the host route at once. */
bool group_device_passes(struct group *group, const struct core_call *call);

/*
 * Every rank brings each call that is offered here first, whatever its own buffers are. `route`
 * comes in as the host route. If the call is done here, it leaves as the route taken and `out_done`
 * is set. Otherwise the caller takes `route`, which may have become stock MPI. If it is, or if the
 * call has edges, the caller sees to any device buffer itself.
 */
int group_device_try(struct group *group, const struct core_call *call, struct core_route *route,
                     bool *out_done);

/* Instead of that, on a rank that has no dense buffers for a call, which is then never done. */
int group_device_decline(struct group *group, const struct core_call *call,
                         struct core_route *route);

/*
 * Calls that may not wait for a vote go by the group's facts. A census is a vote on those, where
 * all ranks wait anyway. The second function comes before each call that is ours, and takes one now
 * and then. If the engine fails, the next call says so.
 */
void group_device_take_census(struct group *group);

CORE_INLINE void group_device_count_call(struct group *group, enum core_coll coll)
{
    if (!(group->gpu.facts & GROUP_PASSES_DEVICE) && core_coll_synchronises(coll) &&
        group->gpu.is_present && !group_probe_skips(&group->gpu.probes.census, 1))
        group_device_take_census(group);
}

/* For the next vote: a call has had a buffer on a GPU. `memory` is NULL if it is not at hand. */
void group_device_note_buffer(const struct gpu_memory *memory);

/* For a call that is described as dense. */
bool group_device_has_buffer(const struct group *group, const struct core_call *call);

/* All the steps, for a call without edges in a group without stock MPI. */
int group_device_run(struct group *group, const struct core_call *call,
                     struct core_route *out_route);

/*
 * Every rank passes device buffers, and a CUDA stream that the call is ordered in. Where each rank
 * has its own GPU, calls after the first only enqueue; any other call waits for the stream and then
 * runs to its end. The host route must be ours.
 */
int group_device_enqueue(struct group *group, const struct core_call *call, void *stream,
                         struct core_route *out_route);

/* Never waits for a peer. */
void group_device_close(struct group *group);

#endif
