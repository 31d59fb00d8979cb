#include "group/device/work.h"

#include "group/device/window.h"

static bool is_shared(const struct group_work *work)
{
    return work->member_count > 1;
}

/* Whether NCCL's ranks and blocks are the call's. */
static bool is_regular(const struct group_work *work)
{
    return work->gpu_count == work->rank_count && !work->call.blocks;
}

/* NULL if the rank is on another GPU. */
static const struct group_member *find_member(const struct group_work *work, int rank)
{
    for (int i = 0; i < work->member_count; i++)
        if (work->members[i].rank == rank)
            return &work->members[i];
    return NULL;
}

/* The buffer in which the result arrives on this GPU, and from which the other members get it. */
static char *hub(const struct group_work *work)
{
    const struct group_member *root =
        core_coll_is_from_root(work->call.coll) ? find_member(work, work->call.root) : NULL;

    return root ? root->recv : work->members[0].recv;
}

/* Where this GPU's input to a reduction is, once its members' inputs are combined. */
static const char *partial(const struct group_work *work)
{
    if (!is_shared(work))
        return work->members[0].send;
    return core_coll_scatters(work->call.coll) || core_coll_is_to_root(work->call.coll)
               ? work->scratch.data
               : hub(work);
}

/* NCCL's in-place Reduce_scatter leaves a block where it was, and MPI's moves it to the start. */
static bool must_move_share(const struct group_work *work)
{
    return core_coll_scatters(work->call.coll) && work->comm && !is_shared(work) &&
           work->members[0].send == work->members[0].recv;
}

static bool share_overlaps_start(const struct group_work *work)
{
    struct core_block block = core_call_block(&work->call, work->members[0].rank);

    return block.offset_bytes > 0 && (size_t)block.offset_bytes < block.bytes;
}

/* Where NCCL puts a member's block of a Reduce_scatter. */
static char *share(const struct group_work *work, const struct group_member *member)
{
    if (!must_move_share(work))
        return member->recv;
    if (share_overlaps_start(work))
        return work->scratch.data;
    return member->recv + core_call_block(&work->call, member->rank).offset_bytes;
}

/* Where a member's Alltoall input is safe from the results. */
static const char *alltoall_input(const struct group_work *work, int index)
{
    const struct group_member *member = &work->members[index];

    return member->send == member->recv ? work->scratch.data + (size_t)index * work->call.bytes
                                        : member->send;
}

static size_t scratch_bytes(const struct group_work *work)
{
    const struct core_call *call = &work->call;

    if (core_coll_has_edges(call->coll))
        return 0;
    if (core_coll_sends_blocks(call->coll) && core_coll_receives_blocks(call->coll))
        for (int count = work->member_count; count > 0; count--)
            if (work->members[count - 1].send == work->members[count - 1].recv)
                return (size_t)count * call->bytes;
    if (must_move_share(work) && share_overlaps_start(work))
        return core_call_block(call, work->members[0].rank).bytes;
    if (core_coll_scatters(call->coll) || (core_coll_is_to_root(call->coll) && work->comm))
        return is_shared(work) ? call->bytes : 0;
    return 0;
}

static bool needs_kernel(const struct group_work *work)
{
    return work->call.reduction && is_shared(work);
}

void group_work_set_call(struct group_work *work, const struct core_call *call)
{
    work->call = *call;
    work->members[0].send = call->send;
    work->members[0].recv = call->recv;
    if (call->reduction)
        gpu_math_find(call->reduction, &work->math);
}

bool group_work_is_prepared(const struct group_work *work)
{
    return scratch_bytes(work) <= work->scratch.bytes &&
           (!needs_kernel(work) || gpu_kernel_is_loaded(work->lane, &work->math));
}

int group_work_prepare(struct group_work *work)
{
    int status = gpu_buffer_reserve(&work->scratch, scratch_bytes(work));

    if (status == CORE_OK && needs_kernel(work))
        status = gpu_kernel_load(work->lane, &work->math);
    return status;
}

/* Reduces the members' inputs into `output`, or if that is NULL into every member's result. */
static void combine(struct group_work *work, char *output)
{
    struct gpu_combination job = {.bytes = work->call.bytes,
                                  .input_count = (uint32_t)work->member_count,
                                  .output_count = output ? 1 : (uint32_t)work->member_count};

    for (int i = 0; i < work->member_count; i++) {
        job.inputs[i] = work->members[i].send;
        job.outputs[i] = output ? output : work->members[i].recv;
    }
    if (is_shared(work))
        gpu_kernel_run(work->lane, &work->math, &job);
    else
        gpu_lane_copy(work->lane, job.outputs[0], job.inputs[0], job.bytes);
}

static void combine_members(struct group_work *work)
{
    if (needs_kernel(work))
        combine(work, (char *)partial(work));
}

/* Without other GPUs, that is the result. */
static void combine_for_all(struct group_work *work)
{
    if (work->comm)
        combine_members(work);
    else
        combine(work, NULL);
}

static void combine_for_root(struct group_work *work)
{
    if (work->comm)
        combine_members(work);
    else
        combine(work, find_member(work, work->call.root)->recv);
}

static void gather_members(struct group_work *work)
{
    if (work->comm && !is_shared(work))
        return;
    for (int i = 0; i < work->member_count; i++) {
        struct core_block block = core_call_block(&work->call, work->members[i].rank);

        gpu_lane_copy(work->lane, hub(work) + block.offset_bytes, work->members[i].send,
                      block.bytes);
    }
}

static void swap_between_members(struct group_work *work)
{
    const struct group_member *members = work->members;
    size_t bytes = work->call.block_bytes;

    for (int i = 0; i < work->member_count; i++)
        gpu_lane_copy(work->lane, (void *)alltoall_input(work, i), members[i].send,
                      work->call.bytes);
    for (int from = 0; from < work->member_count; from++)
        for (int to = 0; to < work->member_count; to++)
            gpu_lane_copy(work->lane, members[to].recv + (size_t)members[from].rank * bytes,
                          alltoall_input(work, from) + (size_t)members[to].rank * bytes, bytes);
}

static void post(struct group_work *work, enum nccl_verb verb, const void *send, void *recv,
                 size_t bytes, int rank)
{
    struct nccl_step step = {verb, send, recv, bytes, work->gpus[rank]};

    if (bytes > 0 && work->lane->status == CORE_OK)
        work->lane->status = nccl_comm_post(
            work->comm, &step, work->call.reduction ? &work->math : NULL, work->lane->stream);
}

static void post_allreduce(struct group_work *work)
{
    post(work, NCCL_ALLREDUCE, partial(work), hub(work), work->call.bytes, 0);
}

static void post_reduce(struct group_work *work)
{
    const struct group_member *root = find_member(work, work->call.root);

    post(work, NCCL_REDUCE, partial(work), root ? root->recv : NULL, work->call.bytes,
         work->call.root);
}

static void post_bcast(struct group_work *work)
{
    post(work, NCCL_BCAST, hub(work), hub(work), work->call.bytes, work->call.root);
}

static void post_scatter(struct group_work *work)
{
    if (is_regular(work)) {
        post(work, NCCL_REDUCE_SCATTER, partial(work), share(work, work->members),
             work->call.block_bytes, 0);
        return;
    }
    for (int rank = 0; rank < work->rank_count; rank++) {
        struct core_block block = core_call_block(&work->call, rank);
        const struct group_member *member = find_member(work, rank);

        post(work, NCCL_REDUCE, partial(work) + block.offset_bytes,
             member ? share(work, member) : NULL, block.bytes, rank);
    }
}

static void post_gather(struct group_work *work)
{
    if (is_regular(work)) {
        post(work, NCCL_ALLGATHER, work->members[0].send, hub(work), work->call.block_bytes, 0);
        return;
    }
    for (int rank = 0; rank < work->rank_count; rank++) {
        struct core_block block = core_call_block(&work->call, rank);
        char *place = hub(work) + block.offset_bytes;
        bool is_ungathered = !is_shared(work) && rank == work->members[0].rank;

        post(work, NCCL_BCAST, is_ungathered ? work->members[0].send : place, place, block.bytes,
             rank);
    }
}

/* Both ends order the blocks between two GPUs by sender, then by receiver. */
static void post_alltoall(struct group_work *work)
{
    size_t bytes = work->call.block_bytes;
    int here = work->gpus[work->members[0].rank];

    for (int from = 0; from < work->member_count; from++)
        for (int to = 0; to < work->rank_count; to++)
            if (work->gpus[to] != here)
                post(work, NCCL_SEND, alltoall_input(work, from) + (size_t)to * bytes, NULL, bytes,
                     to);
    for (int from = 0; from < work->rank_count; from++)
        for (int to = 0; to < work->member_count && work->gpus[from] != here; to++)
            post(work, NCCL_RECV, NULL, work->members[to].recv + (size_t)from * bytes, bytes, from);
}

/* The n-th block for a peer goes to its n-th room for the sender. */
static void copy_edges(struct group_work *work)
{
    const struct group_member *end = work->members + work->member_count;
    int filled[GPU_KERNEL_BUFFERS] = {0};

    for (const struct group_member *from = work->members; from < end; from++)
        for (int i = 0; i < from->sends.count; i++) {
            const struct core_edge *block = &from->sends.items[i];
            const struct group_member *to = find_member(work, block->peer);

            if (!to)
                continue;

            int *room = &filled[to - work->members];
            while (to->recvs.items[*room].peer != from->rank)
                ++*room;
            gpu_lane_copy(work->lane, core_edge_at(to->recv, &to->recvs.items[(*room)++]),
                          core_edge_at(from->send, block), block->bytes);
        }
}

/* In the order of post_alltoall. */
static void post_edges(struct group_work *work)
{
    int here = work->gpus[work->members[0].rank], filled[GPU_KERNEL_BUFFERS] = {0};

    for (int from = 0; from < work->member_count; from++)
        for (int i = 0; i < work->members[from].sends.count; i++) {
            const struct core_edge *block = &work->members[from].sends.items[i];

            if (work->gpus[block->peer] != here)
                post(work, NCCL_SEND, core_edge_at(work->members[from].send, block), NULL,
                     block->bytes, block->peer);
        }
    for (int from = 0; from < work->rank_count; from++)
        for (int to = 0; to < work->member_count; to++) {
            const struct group_member *member = &work->members[to];
            const struct core_edge *room = member->recvs.items + filled[to];

            for (; filled[to] < member->recvs.count && room->peer == from; filled[to]++, room++)
                if (work->gpus[from] != here)
                    post(work, NCCL_RECV, NULL, core_edge_at(member->recv, room), room->bytes,
                         from);
        }
}

static void spread(struct group_work *work)
{
    for (int i = 0; i < work->member_count; i++)
        gpu_lane_copy(work->lane, work->members[i].recv, hub(work), work->call.bytes);
}

static void spread_from_nccl(struct group_work *work)
{
    if (work->comm)
        spread(work);
}

static void hand_out_shares(struct group_work *work)
{
    for (int i = 0; i < work->member_count; i++) {
        const struct group_member *member = &work->members[i];
        struct core_block block = core_call_block(&work->call, member->rank);

        gpu_lane_copy(work->lane, member->recv,
                      work->comm ? share(work, member) : partial(work) + block.offset_bytes,
                      block.bytes);
    }
}

typedef void step_fn(struct group_work *work);

/* For all that group_device_offers. */
static const struct offer {
    step_fn *before, *post, *after;
} offers[CORE_COLL_COUNT] = {
    [CORE_ALLREDUCE] = {combine_for_all, post_allreduce, spread_from_nccl},
    [CORE_BCAST] = {NULL, post_bcast, spread},
    [CORE_REDUCE_SCATTER] = {combine_members, post_scatter, hand_out_shares},
    [CORE_REDUCE_SCATTER_BLOCK] = {combine_members, post_scatter, hand_out_shares},
    [CORE_ALLGATHER] = {gather_members, post_gather, spread},
    [CORE_REDUCE] = {combine_for_root, post_reduce, NULL},
    [CORE_ALLGATHERV] = {gather_members, post_gather, spread},
    [CORE_ALLTOALL] = {swap_between_members, post_alltoall, NULL},
};

static const struct offer *offer_for(enum core_coll coll)
{
    static const struct offer edges = {copy_edges, post_edges, NULL};

    return core_coll_has_edges(coll) ? &edges : &offers[coll];
}

void group_work_before(struct group_work *work)
{
    if (offer_for(work->call.coll)->before)
        offer_for(work->call.coll)->before(work);
}

int group_work_exchange(struct group_work *work)
{
    if (!work->comm)
        return CORE_OK;
    nccl_batch_begin();
    offer_for(work->call.coll)->post(work);
    gpu_lane_note(work->lane, nccl_batch_end());
    return work->lane->status;
}

void group_work_after(struct group_work *work)
{
    if (offer_for(work->call.coll)->after)
        offer_for(work->call.coll)->after(work);
}

static void begin(struct group_work *work)
{
    gpu_lane_note(work->lane, group_work_prepare(work));
    group_work_before(work);
    group_work_exchange(work);
}

static void end(struct group_work *work)
{
    gpu_lane_note(work->lane, nccl_comm_wait(work->comm));
    group_work_after(work);
}

static int for_each_gpu(struct group_work *works, int count, void *const *streams, step_fn *step)
{
    int status = CORE_OK;

    for (int gpu = 0; gpu < count && status == CORE_OK; gpu++) {
        struct gpu_lane *lane = works[gpu].lane;
        void *own_stream = lane->stream;

        gpu_lane_enter(lane);
        lane->stream = streams ? streams[gpu] : own_stream;
        step(&works[gpu]);
        lane->stream = own_stream;
        gpu_lane_leave(lane);
        status = lane->status;
    }
    return status;
}

int group_work_enqueue(struct group_work *works, int count, void *const *streams)
{
    /* One GPU's batch goes out with its own context current, which a default stream needs. */
    if (count > 1)
        nccl_batch_begin();

    int status = for_each_gpu(works, count, streams, begin);
    int ended = count > 1 ? nccl_batch_end() : CORE_OK;

    if (status != CORE_OK || ended != CORE_OK)
        return status != CORE_OK ? status : ended;
    return for_each_gpu(works, count, streams, end);
}
