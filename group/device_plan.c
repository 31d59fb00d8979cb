#include "group/device_plan.h"

#include "group/device_window.h"

static bool is_shared(const struct group_plan *plan)
{
    return plan->member_count > 1;
}

/* Whether NCCL's ranks and blocks are the call's. */
static bool is_regular(const struct group_plan *plan)
{
    return plan->gpu_count == plan->rank_count && !plan->call.blocks;
}

/* NULL if the rank is on another GPU. */
static const struct group_member *find_member(const struct group_plan *plan, int rank)
{
    for (int i = 0; i < plan->member_count; i++)
        if (plan->members[i].rank == rank)
            return &plan->members[i];
    return NULL;
}

/* The buffer in which the result arrives on this GPU, and from which the other members get it. */
static char *hub(const struct group_plan *plan)
{
    const struct group_member *root =
        plan->call.coll == CORE_BCAST ? find_member(plan, plan->call.root) : NULL;

    return root ? root->recv : plan->members[0].recv;
}

/* Where this GPU's input to a reduction is, once its members' inputs are combined. */
static const char *partial(const struct group_plan *plan)
{
    if (!is_shared(plan))
        return plan->members[0].send;
    return plan->call.coll == CORE_ALLREDUCE ? hub(plan) : plan->scratch.data;
}

/* NCCL's in-place Reduce_scatter leaves a block where it was, and MPI's moves it to the start. */
static bool must_move_share(const struct group_plan *plan)
{
    return core_coll_scatters(plan->call.coll) && plan->comm && !is_shared(plan) &&
           plan->members[0].send == plan->members[0].recv;
}

static bool share_overlaps_start(const struct group_plan *plan)
{
    struct core_block block = core_call_block(&plan->call, plan->members[0].rank);

    return block.offset_bytes > 0 && (size_t)block.offset_bytes < block.bytes;
}

/* Where NCCL puts a member's block of a Reduce_scatter. */
static char *share(const struct group_plan *plan, const struct group_member *member)
{
    if (!must_move_share(plan))
        return member->recv;
    if (share_overlaps_start(plan))
        return plan->scratch.data;
    return member->recv + core_call_block(&plan->call, member->rank).offset_bytes;
}

/* Where a member's Alltoall input is safe from the results. */
static const char *alltoall_input(const struct group_plan *plan, int index)
{
    const struct group_member *member = &plan->members[index];

    return member->send == member->recv ? plan->scratch.data + (size_t)index * plan->call.bytes
                                        : member->send;
}

static size_t scratch_bytes(const struct group_plan *plan)
{
    const struct core_call *call = &plan->call;

    if (call->coll == CORE_ALLTOALL)
        for (int count = plan->member_count; count > 0; count--)
            if (plan->members[count - 1].send == plan->members[count - 1].recv)
                return (size_t)count * call->bytes;
    if (must_move_share(plan) && share_overlaps_start(plan))
        return core_call_block(call, plan->members[0].rank).bytes;
    if (core_coll_scatters(call->coll) || (call->coll == CORE_REDUCE && plan->comm))
        return is_shared(plan) ? call->bytes : 0;
    return 0;
}

static bool needs_kernel(const struct group_plan *plan)
{
    return plan->call.reduction && is_shared(plan);
}

void group_plan_set_call(struct group_plan *plan, const struct core_call *call)
{
    plan->call = *call;
    plan->members[0].send = call->send;
    plan->members[0].recv = call->recv;
    if (call->reduction)
        nccl_math_find(call->reduction, &plan->math);
}

bool group_plan_is_prepared(const struct group_plan *plan)
{
    return scratch_bytes(plan) <= plan->scratch.bytes &&
           (!needs_kernel(plan) || nccl_kernel_is_loaded(plan->lane, &plan->math));
}

int group_plan_prepare(struct group_plan *plan)
{
    int status = nccl_buffer_reserve(&plan->scratch, scratch_bytes(plan));

    if (status == CORE_OK && needs_kernel(plan))
        status = nccl_kernel_load(plan->lane, &plan->math);
    return status;
}

/* Reduces the members' inputs into `output`, or if that is NULL into every member's result. */
static void combine(struct group_plan *plan, char *output)
{
    struct nccl_combination job = {.bytes = plan->call.bytes,
                                   .input_count = (uint32_t)plan->member_count,
                                   .output_count = output ? 1 : (uint32_t)plan->member_count};

    for (int i = 0; i < plan->member_count; i++) {
        job.inputs[i] = plan->members[i].send;
        job.outputs[i] = output ? output : plan->members[i].recv;
    }
    if (is_shared(plan))
        nccl_kernel_run(plan->lane, &plan->math, &job);
    else
        nccl_lane_copy(plan->lane, job.outputs[0], job.inputs[0], job.bytes);
}

static void gather_members(struct group_plan *plan)
{
    for (int i = 0; i < plan->member_count; i++) {
        struct core_block block = core_call_block(&plan->call, plan->members[i].rank);

        nccl_lane_copy(plan->lane, hub(plan) + block.offset_bytes, plan->members[i].send,
                       block.bytes);
    }
}

static void swap_between_members(struct group_plan *plan)
{
    const struct group_member *members = plan->members;
    size_t bytes = plan->call.block_bytes;

    for (int i = 0; i < plan->member_count; i++)
        nccl_lane_copy(plan->lane, (void *)alltoall_input(plan, i), members[i].send,
                       plan->call.bytes);
    for (int from = 0; from < plan->member_count; from++)
        for (int to = 0; to < plan->member_count; to++)
            nccl_lane_copy(plan->lane, members[to].recv + (size_t)members[from].rank * bytes,
                           alltoall_input(plan, from) + (size_t)members[to].rank * bytes, bytes);
}

void group_plan_before(struct group_plan *plan)
{
    enum core_coll coll = plan->call.coll;

    if (coll == CORE_ALLTOALL)
        swap_between_members(plan);
    else if (core_coll_gathers(coll) && (is_shared(plan) || !plan->comm))
        gather_members(plan);
    else if (coll == CORE_ALLREDUCE && !plan->comm)
        combine(plan, NULL);
    else if (coll == CORE_REDUCE && !plan->comm)
        combine(plan, find_member(plan, plan->call.root)->recv);
    else if (needs_kernel(plan))
        combine(plan, (char *)partial(plan));
}

static void post(struct group_plan *plan, enum nccl_verb verb, const void *send, void *recv,
                 size_t bytes, int rank)
{
    struct nccl_step step = {verb, send, recv, bytes, plan->gpus[rank]};

    if (bytes > 0 && plan->lane->status == CORE_OK)
        plan->lane->status = nccl_comm_post(
            plan->comm, &step, plan->call.reduction ? &plan->math : NULL, plan->lane->stream);
}

static void post_scatter(struct group_plan *plan)
{
    if (is_regular(plan)) {
        post(plan, NCCL_REDUCE_SCATTER, partial(plan), share(plan, plan->members),
             plan->call.block_bytes, 0);
        return;
    }
    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct core_block block = core_call_block(&plan->call, rank);
        const struct group_member *member = find_member(plan, rank);

        post(plan, NCCL_REDUCE, partial(plan) + block.offset_bytes,
             member ? share(plan, member) : NULL, block.bytes, rank);
    }
}

static void post_gather(struct group_plan *plan)
{
    if (is_regular(plan)) {
        post(plan, NCCL_ALLGATHER, plan->members[0].send, hub(plan), plan->call.block_bytes, 0);
        return;
    }
    for (int rank = 0; rank < plan->rank_count; rank++) {
        struct core_block block = core_call_block(&plan->call, rank);
        char *place = hub(plan) + block.offset_bytes;
        bool is_ungathered = !is_shared(plan) && rank == plan->members[0].rank;

        post(plan, NCCL_BCAST, is_ungathered ? plan->members[0].send : place, place, block.bytes,
             rank);
    }
}

/* Both ends order the blocks between two GPUs by sender, then by receiver. */
static void post_alltoall(struct group_plan *plan)
{
    size_t bytes = plan->call.block_bytes;
    int here = plan->gpus[plan->members[0].rank];

    for (int from = 0; from < plan->member_count; from++)
        for (int to = 0; to < plan->rank_count; to++)
            if (plan->gpus[to] != here)
                post(plan, NCCL_SEND, alltoall_input(plan, from) + (size_t)to * bytes, NULL, bytes,
                     to);
    for (int from = 0; from < plan->rank_count; from++)
        for (int to = 0; to < plan->member_count && plan->gpus[from] != here; to++)
            post(plan, NCCL_RECV, NULL, plan->members[to].recv + (size_t)from * bytes, bytes, from);
}

int group_plan_exchange(struct group_plan *plan)
{
    const struct core_call *call = &plan->call;
    const struct group_member *root = find_member(plan, call->root);

    if (!plan->comm)
        return CORE_OK;
    nccl_batch_begin();
    if (call->coll == CORE_ALLREDUCE)
        post(plan, NCCL_ALLREDUCE, partial(plan), hub(plan), call->bytes, 0);
    else if (call->coll == CORE_REDUCE)
        post(plan, NCCL_REDUCE, partial(plan), root ? root->recv : NULL, call->bytes, call->root);
    else if (call->coll == CORE_BCAST)
        post(plan, NCCL_BCAST, hub(plan), hub(plan), call->bytes, call->root);
    else if (call->coll == CORE_ALLTOALL)
        post_alltoall(plan);
    else if (core_coll_scatters(call->coll))
        post_scatter(plan);
    else
        post_gather(plan);
    nccl_lane_note(plan->lane, nccl_batch_end());
    return plan->lane->status;
}

void group_plan_after(struct group_plan *plan)
{
    const struct core_call *call = &plan->call;
    bool spreads = call->coll == CORE_BCAST || core_coll_gathers(call->coll) ||
                   (call->coll == CORE_ALLREDUCE && plan->comm);

    for (int i = 0; i < plan->member_count; i++) {
        const struct group_member *member = &plan->members[i];

        if (spreads) {
            nccl_lane_copy(plan->lane, member->recv, hub(plan), call->bytes);
        } else if (core_coll_scatters(call->coll)) {
            struct core_block block = core_call_block(call, member->rank);

            nccl_lane_copy(plan->lane, member->recv,
                           plan->comm ? share(plan, member) : partial(plan) + block.offset_bytes,
                           block.bytes);
        }
    }
}

static void begin(struct group_plan *plan)
{
    nccl_lane_note(plan->lane, group_plan_prepare(plan));
    group_plan_before(plan);
    group_plan_exchange(plan);
}

static void end(struct group_plan *plan)
{
    nccl_lane_note(plan->lane, nccl_comm_wait(plan->comm));
    group_plan_after(plan);
}

static int for_each_gpu(struct group_plan *plans, int count, void *const *streams,
                        void (*step)(struct group_plan *plan))
{
    int status = CORE_OK;

    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++) {
        struct nccl_lane *lane = plans[gpu].lane;
        void *own_stream = lane->stream;

        nccl_lane_enter(lane);
        lane->stream = streams ? streams[gpu] : own_stream;
        step(&plans[gpu]);
        lane->stream = own_stream;
        nccl_lane_leave(lane);
        status = lane->status;
    }
    return status;
}

int group_plan_enqueue(struct group_plan *plans, int count, void *const *streams)
{
    /* One GPU's batch goes out with its own context current, which a default stream needs. */
    if (count > 1)
        nccl_batch_begin();

    int status = for_each_gpu(plans, count, streams, begin);
    int ended = count > 1 ? nccl_batch_end() : CORE_OK;

    if (status != CORE_OK || ended != CORE_OK)
        return status != CORE_OK ? status : ended;
    return for_each_gpu(plans, count, streams, end);
}
