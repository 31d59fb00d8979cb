/* In a build that had no GPU headers no GPU backend opens, and no buffer is a GPU's. */
#include "pg/mean.h"

static int refuse(int status)
{
    return core_fail(status, "pgshim was built without CUDA's and HIP's headers");
}

int api_device_open(pg_group *group)
{
    (void)group;
    return refuse(CORE_ERR_UNAVAILABLE);
}

int api_device_conclude(const struct api_call *call, bool *out_done)
{
    (void)call;
    *out_done = false;
    return CORE_OK;
}

int api_device_check_stream(const pg_group *group, const struct api_call *call)
{
    (void)group, (void)call;
    return refuse(CORE_ERR_ARGUMENT);
}

int api_gpus_run(pg_group *group, struct api_arguments arguments, const void *const *sendbufs,
                 void *const *recvbufs, void *const *streams)
{
    (void)arguments, (void)sendbufs, (void)recvbufs, (void)streams;
    return api_device_check_stream(group, NULL);
}

void api_gpus_close(pg_group *group)
{
    (void)group;
}

int api_room_meet_gpu(struct api_room *room, const struct api_call *call, bool prefers_host)
{
    (void)room, (void)call, (void)prefers_host;
    return CORE_OK;
}

void api_room_run(struct api_room *room, enum core_type type, enum core_mean_step step,
                  struct core_mean_job job)
{
    (void)room, (void)type, (void)step, (void)job;
}

int api_room_settle(struct api_room *room, const struct api_call *call)
{
    (void)room, (void)call;
    return CORE_OK;
}

void api_room_leave_gpu(struct api_room *room)
{
    (void)room;
}
