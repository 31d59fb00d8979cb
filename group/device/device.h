/* Calls whose buffers may be on a GPU: the nccl, cuda-ipc and cuda-staged routes. */
#pragma once

#include "gpu/memory.h"
#include "group/group.h"

#ifdef HAVE_CUDA

/* Whether some rank saw a GPU device file. Equal on all ranks; false until set-up. */
bool group_has_gpu(struct group *group);

CORE_INLINE bool group_call_is_large(const struct core_call *call)
{
    return call->bytes >= core_settings.gpu_min_bytes;
}

/* Where data only moves, a rank may leave more room than is sent. So no rank goes by its own
 * length, and the ranks first agree on one (group_agree_length). */
CORE_INLINE bool group_call_is_announced(const struct core_call *call)
{
    return !core_coll_reduces(call->coll);
}

CORE_INLINE struct group_probe *group_probe_for(struct group *group, const struct core_call *call)
{
    return &group->gpu.probes[group_call_is_announced(call) ? 2 : group_call_is_large(call)];
}

/* Whether the call falls in the gap between two votes, which it then shortens. A larger call counts
 * as several, since a vote adds less to it, and staging it would lose more. */
CORE_INLINE bool group_device_skips_vote(struct group *group, const struct core_call *call)
{
    struct group_probe *probe = group_probe_for(group, call);
    size_t calls = group_call_is_announced(call) ? 1 : 1 + call->bytes / (128 * CORE_KIB);

    if (probe->gap_calls < calls)
        return false;
    probe->gap_calls -= (unsigned)calls;
    return true;
}

/* Whether a call outside the gap has a vote or an announcement. `is_ours` is about its host route.
 */
bool group_device_would_vote(struct group *group, const struct core_call *call, bool is_ours);

/* A quick way round group_device_try, for a call whose host route is ours. If true, its buffers are
 * the host's and it has no vote, and the caller must take the host route at once. */
CORE_INLINE bool group_device_passes(struct group *group, const struct core_call *call)
{
    if (call->coll == CORE_BARRIER)
        return true;
    /* Allgatherv's `recv` may lie outside the allocation. */
    if (call->coll == CORE_ALLGATHERV ? gpu_is_started()
                                      : gpu_memory_either_is_device(call->send, call->recv))
        return false;
    return group->size == 1 || group_device_skips_vote(group, call) ||
           !group_device_would_vote(group, (struct core_call[]){*call}, true);
}

/*
 * Where group_has_gpu, every rank brings each call here first, whatever its own buffers are.
 * `route` comes in as the host route. If the call is done here, it leaves as the route taken and
 * `out_done` is set. Otherwise the caller takes the host route, and if that is stock MPI, sees to
 * any device buffer itself.
 */
int group_device_try(struct group *group, const struct core_call *call, enum core_route *route,
                     bool *out_done);

/* Instead of that, on a rank that has no dense buffers for a call, which then takes the host route.
 */
int group_device_decline(struct group *group, const struct core_call *call, bool is_ours);

/* Both steps, in any group, for a call whose host route is ours. */
int group_device_run(struct group *group, const struct core_call *call, enum core_route *out_route);

/*
 * Every rank passes device buffers, and a CUDA stream that the call is ordered in. Where each rank
 * has its own GPU, calls after the first only enqueue; any other call waits for the stream and then
 * runs to its end. The host route must be ours.
 */
int group_device_enqueue(struct group *group, const struct core_call *call, void *stream,
                         enum core_route *out_route);

/* Never waits for a peer. */
void group_device_close(struct group *group);

#else

static inline bool group_has_gpu(struct group *group)
{
    (void)group;
    return false;
}

static inline int group_device_decline(struct group *group, const struct core_call *call,
                                       bool is_ours)
{
    (void)group, (void)call, (void)is_ours;
    return CORE_OK;
}

static inline int group_device_run(struct group *group, const struct core_call *call,
                                   enum core_route *out_route)
{
    *out_route = group->routes[call->coll];
    return group_run(group, call);
}

static inline int group_device_enqueue(struct group *group, const struct core_call *call,
                                       void *stream, enum core_route *out_route)
{
    (void)stream;
    return group_device_run(group, call, out_route);
}

static inline void group_device_close(struct group *group)
{
    (void)group;
}

#endif
