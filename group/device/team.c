#include "group/device/team.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/wait.h"
#include "gpu/gpu.h"
#include "group/device/device.h"
#include "group/lengths.h"
#include "group/relay.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POLLS_PER_LOOK_AT_CLOCK = 256, VOTE_INTERVAL_NS = 100 * 1000 * 1000 };

void group_learn(struct group *group, uint32_t flags)
{
    struct group_gpu *gpu = &group->gpu;

    if (!(flags & GROUP_FACTS & ~(uint32_t)gpu->facts))
        return;
    gpu->facts = (uint8_t)(gpu->facts | (flags & GROUP_FACTS));
    gpu->probes = (struct group_probes){0};
}

int group_vote(struct group *group, uint32_t *flags)
{
    uint64_t word = *flags;
    int status = group_or(group, &word, 1);

    *flags = (uint32_t)word;
    group_learn(group, *flags);
    return status;
}

int group_run_edges(struct group *group, const struct core_call *call)
{
    return group_relays(group, call->coll) ? group_relay(group, call) : group_run_bare(group, call);
}

/* An asynchronous call runs on a worker thread, which must leave the coordinator to the caller. */
static int allgather(struct group *group, const void *mine, void *all, size_t bytes)
{
    struct core_call call = {.coll = CORE_ALLGATHER,
                             .send = mine,
                             .recv = all,
                             .bytes = (size_t)group->size * bytes,
                             .block_bytes = bytes};

    if (group->engine)
        return group_run_bare(group, &call);
    return group->coord->ops->allgather(group->coord, mine, all, bytes);
}

int group_swap_offers(struct group *group)
{
    struct group_device *device = group->device;

    return allgather(group, &device->offer, device->offers, sizeof device->offer);
}

struct relay {
    struct core_coord coord;
    struct group *group;
};

static int relay_allgather(struct core_coord *coord, const void *mine, void *all, size_t bytes)
{
    return allgather(((struct relay *)coord)->group, mine, all, bytes);
}

/* As core_team_exchange, where `all` gets the records of the first `ranks`. */
static int exchange(struct group *group, int ranks, int status, const void *mine, void *all,
                    size_t bytes)
{
    static const struct core_coord_ops ops = {.allgather = relay_allgather};
    struct relay relay = {{.ops = &ops, .rank = group->rank, .size = group->size}, group};
    struct core_team team = {&relay.coord, .rank = group->rank, .size = ranks};

    return core_team_exchange(&team, status, mine, all, bytes);
}

static int share_status(struct group *group, int status)
{
    return exchange(group, 0, status, NULL, NULL, 0);
}

static int vote_with_status(struct group *group, int status, uint32_t *flags)
{
    if (status != CORE_OK)
        *flags |= GROUP_FAILED;

    int voted = group_vote(group, flags);
    if (voted != CORE_OK)
        return voted;
    return *flags & GROUP_FAILED ? share_status(group, status) : CORE_OK;
}

/* Fails on all ranks, with one rank's message, if any brings a failure. */
static int agree(struct group *group, int status)
{
    return vote_with_status(group, status, &(uint32_t){0});
}

/* Polls until it is time to vote. A short wait reads no clock. */
static int poll_awhile(struct group_device *device, int (*poll)(struct group_device *, bool *),
                       struct core_wait *wait, bool *out_done)
{
    uint64_t start_ns = 0;
    int status;

    for (unsigned polls = 1; (status = poll(device, out_done)) == CORE_OK && !*out_done; polls++) {
        if (polls == POLLS_PER_LOOK_AT_CLOCK)
            start_ns = core_clock_ns();
        if (polls % POLLS_PER_LOOK_AT_CLOCK == 0 && core_clock_ns() - start_ns > VOTE_INTERVAL_NS)
            break;
        if ((status = core_wait_step(wait)) != CORE_OK)
            break;
    }
    return status;
}

static int check_timeout(uint64_t *start_ns)
{
    double timeout_s = core_settings.nccl_timeout_s;
    uint64_t now_ns = core_clock_ns();

    if (*start_ns == 0)
        *start_ns = now_ns - VOTE_INTERVAL_NS;
    if (timeout_s == 0 || (double)(now_ns - *start_ns) <= timeout_s * CORE_NS_PER_S)
        return CORE_OK;
    return core_fail(CORE_ERR_TIMEOUT,
                     "NCCL has not connected in %g s; set NCCL_DEBUG=INFO to see why, or raise "
                     "PGSHIM_NCCL_TIMEOUT",
                     timeout_s);
}

int group_settle(struct group *group, int status,
                 int (*poll)(struct group_device *device, bool *out_done))
{
    struct core_wait wait = core_wait_for(-1);
    bool done = group->device->work.member_count == 0;
    uint64_t start_ns = 0;
    uint32_t flags;

    group->device->work_is_enqueued = false;
    do {
        if (status == CORE_OK && !done)
            status = poll_awhile(group->device, poll, &wait, &done);
        if (status == CORE_OK && !done && !group->device->work_is_enqueued)
            status = check_timeout(&start_ns);
        flags = done ? 0 : GROUP_PENDING;
        status = vote_with_status(group, status, &flags);
    } while (status == CORE_OK && flags & GROUP_PENDING);
    return status;
}

static atomic_flag turn = ATOMIC_FLAG_INIT;

int group_turn_take(struct group *group, bool threaded)
{
    struct core_wait wait = core_wait_for(-1);

    for (;;) {
        bool has_turn = !atomic_flag_test_and_set(&turn);
        uint32_t flags = has_turn ? 0 : GROUP_PENDING;
        int status = threaded ? group_vote(group, &flags) : CORE_OK;

        if (status == CORE_OK && flags == 0)
            return CORE_OK;
        if (has_turn)
            atomic_flag_clear(&turn);
        /* The clock only breaks ties between two calls that keep colliding. */
        for (uint64_t steps = 1 + core_clock_ns() / 64 % 32; steps > 0 && status == CORE_OK;
             steps--) {
            core_wait_skip_spin(&wait);
            status = core_wait_step(&wait);
        }
        if (status != CORE_OK)
            return status;
    }
}

void group_turn_give(struct group *group, int status)
{
    if (status != CORE_OK)
        group_device_disconnect(group->device);
    atomic_flag_clear(&turn);
}

/* Equal where NCCL would see one GPU. Ordinals say nothing: every rank may have its own as 0. */
static int identify_gpu(int gpu, uint64_t *out_key)
{
    const char *host_id = getenv("NCCL_HOSTID");
    struct gpu_info info = {0};
    int status = gpu_describe(gpu, &info);

    *out_key = core_hash(core_place_here()->host, info.uuid, sizeof info.uuid);
    if (host_id)
        *out_key = core_hash(*out_key, host_id, strlen(host_id));
    return status;
}

/* Numbers the GPUs, leaving the distinct keys at the front. Fails on all ranks or none. */
static int form_teams(struct group *group, uint64_t *keys)
{
    struct group_work *work = &group->device->work;

    for (int rank = 0; rank < group->size; rank++) {
        int gpu = 0;

        while (gpu < work->gpu_count && keys[gpu] != keys[rank])
            gpu++;
        if (gpu == work->gpu_count)
            keys[work->gpu_count++] = keys[rank];
        work->gpus[rank] = gpu;
    }
    work->rank_count = group->size;
    group->device->is_shared = work->gpu_count < group->size;

    int count = 0;
    for (int rank = 0; rank < group->size; rank++)
        if (work->gpus[rank] == work->gpus[group->rank] && count++ < GPU_KERNEL_BUFFERS)
            work->members[count - 1].rank = rank;
    if (count > GPU_KERNEL_BUFFERS)
        return agree(group, core_fail(CORE_ERR_UNAVAILABLE, "more than %d ranks share a GPU",
                                      GPU_KERNEL_BUFFERS));
    work->member_count = work->members[0].rank == group->rank ? count : 0;
    return agree(group, CORE_OK);
}

static int allocate(struct group *group, const struct gpu_memory *memory)
{
    struct group_device *device = group->device = calloc(1, sizeof *device);
    size_t size = (size_t)group->size;

    if (!device || !(device->work.gpus = calloc(size, sizeof *device->work.gpus)) ||
        !(device->offers = calloc(size, sizeof *device->offers)) ||
        !(device->bounce_blocks = calloc(size, sizeof *device->bounce_blocks)))
        return core_fail(CORE_ERR_MEMORY, "out of memory in GPU set-up");

    int status = gpu_lane_take(memory, &device->work.lane);
    if (status == CORE_OK && !device->work.lane->is_primary)
        return core_fail(CORE_ERR_UNAVAILABLE, "the buffers are not in a GPU's primary context");
    return status;
}

int group_device_open(struct group *group, const struct gpu_memory *memory)
{
    uint64_t key = 0, *keys = calloc((size_t)group->size, sizeof *keys);
    int status = keys ? allocate(group, memory) : core_fail(CORE_ERR_MEMORY, "out of memory");

    if (status == CORE_OK)
        status = identify_gpu(memory->gpu, &key);
    status = exchange(group, group->size, status, &key, keys, sizeof key);
    if (status == CORE_OK && keys)
        status = form_teams(group, keys);
    free(keys);
    return status;
}

static int poll_comm(struct group_device *device, bool *out_done)
{
    return nccl_comm_poll(device->work.comm, out_done);
}

static int poll_proof(struct group_device *device, bool *out_done)
{
    int status = nccl_comm_poll(device->work.comm, out_done);

    return status == CORE_OK && *out_done ? gpu_lane_poll(device->work.lane, out_done) : status;
}

/* Since 2.22, NCCL connects an algorithm at its first use. These two take its tree and its ring. */
static int start_proof(struct group_work *work)
{
    static const struct gpu_math sum = {CORE_INT32, GPU_SUM, sizeof(int32_t)};
    int status = gpu_buffer_reserve(&work->scratch, 2 * sizeof(int32_t));

    if (status != CORE_OK)
        return status;

    char *first = work->scratch.data, *second = first + sizeof(int32_t);
    const struct nccl_step steps[] = {{NCCL_ALLREDUCE, first, first, sizeof(int32_t), 0},
                                      {NCCL_BCAST, second, second, sizeof(int32_t), 0}};

    nccl_batch_begin();
    for (size_t i = 0; i < CORE_LENGTH(steps) && status == CORE_OK; i++)
        status = nccl_comm_post(work->comm, &steps[i], &sum, work->lane->stream);

    int ended = nccl_batch_end();
    return status != CORE_OK ? status : ended;
}

static int prove(struct group *group)
{
    struct group_work *work = &group->device->work;
    int status = group_turn_take(group, true);

    if (status != CORE_OK)
        return status;
    status = group_settle(group, work->member_count > 0 ? start_proof(work) : CORE_OK, poll_proof);
    group_turn_give(group, status);
    return status;
}

int group_device_connect(struct group *group)
{
    struct group_work *work = &group->device->work;
    struct nccl_id mine = {0}, id;
    int version = 0, status = work->member_count > 0 ? nccl_library_open(&version) : CORE_OK;

    /* The id starts a listener, which would stay for ever if no rank came. */
    if ((status = share_status(group, status)) != CORE_OK)
        return status;
    gpu_lane_enter(work->lane);
    if (group->rank == 0)
        status = nccl_id_make(&mine);
    status = exchange(group, 1, status, &mine, &id, sizeof id);
    if (status == CORE_OK) {
        if (work->member_count > 0)
            status = nccl_comm_open(&id, work->gpus[group->rank], work->gpu_count, &work->comm);
        status = group_settle(group, status, poll_comm);
    }
    if (status == CORE_OK)
        status = prove(group);
    gpu_lane_leave(work->lane);
    group->device->has_nccl = status == CORE_OK;
    if (status == CORE_OK && group->rank == 0)
        core_log(CORE_LOG_INFO, "a group of %d ranks uses NCCL %d on %d GPUs", group->size, version,
                 work->gpu_count);
    return status;
}

void group_device_disconnect(struct group_device *device)
{
    char cause[CORE_MESSAGE_BYTES];

    snprintf(cause, sizeof cause, "%s", core_error_text());
    if (device->work.comm)
        nccl_comm_close(device->work.comm);
    device->work.comm = NULL;
    if (gpu_lane_wait(device->work.lane) != CORE_OK)
        core_error_set("%s", cause);
}

void group_device_close(struct group *group)
{
    struct group_device *device = group->device;

    if (!device)
        return;
    /* Programs often reset the GPU just before MPI_Finalize, and that has freed all this. */
    struct gpu_lane *lane = device->work.lane;
    if (lane && gpu_lane_is_alive(lane)) {
        gpu_lane_enter(lane);
        group_device_disconnect(device);
        for (int i = 0; i < device->work.member_count; i++)
            gpu_ipc_return_all(&device->borrowers[i], lane);
        gpu_free(device->work.scratch.data);
        gpu_free(device->bounce.data);
        gpu_lane_leave(lane);
    }
    if (lane)
        gpu_lane_give_back(lane);
    free(device->work.gpus);
    free(device->kinds);
    free(device->lists);
    free(device->offers);
    free(device->bounce_blocks);
    free(device);
    group->device = NULL;
}
