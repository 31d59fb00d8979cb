#include "shim/requests/plan.h"

#include "group/user_op.h"

/* A plan's edges, as they are listed. */
struct lists {
    struct core_edge *sends, *recvs;
    int send_count, recv_count;
};

CORE_INLINE void add_send(struct lists *lists, int peer, int block, ptrdiff_t offset, size_t bytes)
{
    if (bytes > 0)
        lists->sends[lists->send_count++] = (struct core_edge){peer, block, offset, bytes};
}

CORE_INLINE void add_room(struct lists *lists, int peer, int block, ptrdiff_t offset, size_t bytes)
{
    if (bytes > 0)
        lists->recvs[lists->recv_count++] = (struct core_edge){peer, block, offset, bytes};
}

static void list_bcast(struct lists *lists, const struct group *group, const struct core_call *call)
{
    if (group->rank != call->root)
        add_room(lists, call->root, 0, 0, call->bytes);
    for (int rank = 0; group->rank == call->root && rank < group->size; rank++)
        if (rank != call->root)
            add_send(lists, rank, 0, 0, call->bytes);
}

/* Allgather(v) and Alltoall. */
static void list_blocks(struct lists *lists, const struct group *group,
                        const struct shim_args *args, const struct shim_call *described)
{
    const struct core_call *call = &described->call;
    size_t bytes = shim_sent_bytes(args, described, core_call_block(call, group->rank).bytes);
    bool is_alltoall = core_coll_sends_blocks(call->coll);

    for (int rank = 0; rank < group->size; rank++) {
        struct core_block room = core_call_block(call, rank);

        if (rank == group->rank && args->send == MPI_IN_PLACE)
            continue;
        add_send(lists, rank, is_alltoall ? rank : group->rank,
                 is_alltoall ? (ptrdiff_t)bytes * rank : 0, bytes);
        add_room(lists, rank, rank, room.offset_bytes, room.bytes);
    }
}

static int operand_count(const struct core_call *call, int rank, int size)
{
    return core_call_receives(call, rank) ? core_coll_operands(call->coll, rank, size) : 0;
}

CORE_INLINE struct core_block share_of(const struct core_call *call, int rank)
{
    return core_coll_scatters(call->coll) ? core_call_block(call, rank)
                                          : (struct core_block){0, call->bytes};
}

static void list_operands(struct lists *lists, const struct group *group,
                          const struct core_call *call)
{
    int count = operand_count(call, group->rank, group->size);
    size_t bytes = share_of(call, group->rank).bytes;

    for (int rank = 0; rank < group->size; rank++) {
        struct core_block share = share_of(call, rank);

        if (group->rank < operand_count(call, rank, group->size))
            add_send(lists, rank, 0, share.offset_bytes, share.bytes);
        if (rank < count)
            add_room(lists, rank, 0, 0, bytes);
    }
}

static void copy_edges(struct lists *lists, const struct core_edges *edges)
{
    lists->send_count = edges->sends.count;
    lists->recv_count = edges->recvs.count;
    for (int i = 0; i < lists->send_count; i++)
        lists->sends[i] = edges->sends.items[i];
    for (int i = 0; i < lists->recv_count; i++)
        lists->recvs[i] = edges->recvs.items[i];
}

static void begin_sum(struct shim_plan *plan, const struct shim_comm *comm,
                      const struct shim_args *args, const struct shim_call *described)
{
    const struct core_call *call = &described->call;
    int count = operand_count(call, comm->group.rank, comm->group.size);
    size_t bytes = count > 0 ? share_of(call, comm->group.rank).bytes : 0;

    plan->has_sum = true;
    plan->sum = (struct shim_sum){call->send,
                                  args->recv,
                                  shim_whole_count(comm, args),
                                  (MPI_Count)(bytes / described->recv.element_bytes),
                                  args->type,
                                  described->recv,
                                  bytes,
                                  .result = args->recv,
                                  .operand_count = count};
    if ((plan->has_user_op = described->has_user_op))
        plan->user_op = *comm->user_op;
}

static void plan_sum(struct shim_plan *plan, struct lists *lists, const struct shim_comm *comm,
                     const struct shim_args *args, const struct shim_call *described)
{
    struct core_call *call = &plan->task.call;
    struct shim_sum *sum = &plan->sum;

    begin_sum(plan, comm, args, described);

    size_t stride = sum->stride_bytes = core_round_up(sum->result_bytes, CORE_LINE_BYTES);
    size_t input_bytes = described->packs ? core_round_up(call->bytes, CORE_LINE_BYTES) : 0;
    /* In place, a block would land on the input of this rank's own. */
    bool has_own_result =
        described->packs || (call->send == call->recv && core_coll_scatters(call->coll));
    size_t slot_count = has_own_result + (size_t)(plan->has_user_op ? lists->recv_count : 0);
    char *copies =
        shim_scratch(&plan->copies, CORE_SCRATCH_PLAN_COPIES, input_bytes + slot_count * stride);

    if (described->packs)
        call->send = sum->input = copies;
    if (has_own_result)
        call->recv = sum->result = copies + input_bytes;
    if (!plan->has_user_op)
        return;
    sum->reduction = &plan->user_op.reduction;
    sum->operands = copies + input_bytes + (has_own_result ? stride : 0);
    sum->radix = core_settings.reproducible ? 0 : group_user_op_radix(&comm->group, call);
    for (int i = 0; i < lists->recv_count; i++)
        lists->recvs[i].offset_bytes =
            (ptrdiff_t)(i == lists->recv_count - 1 ? sum->result
                                                   : sum->operands + (size_t)i * stride);
    call->recv = NULL;
    call->reduction = NULL;
}

static void plan_pieces(struct shim_plan *plan, struct lists *lists, struct shim_piece *pieces,
                        const struct shim_comm *comm, const struct shim_args *args,
                        const struct shim_call *described)
{
    int send_count = plan->task.is_common && lists->send_count > 0 ? 1 : lists->send_count;
    struct shim_packer *packer = &plan->packer;

    plan->packs_blocks = true;
    *packer = (struct shim_packer){
        .sends = {pieces, lists->sends, .count = send_count},
        .recvs = {pieces + send_count, lists->recvs, .count = lists->recv_count},
        .has_mover = !core_settings.verify};

    size_t bytes = shim_packer_find(packer, comm, args, described);
    shim_packer_place(packer, shim_scratch(&plan->copies, CORE_SCRATCH_PLAN_COPIES, bytes),
                      &plan->task.call);
    for (int i = send_count; i < lists->send_count; i++) {
        lists->sends[i].block = 0;
        lists->sends[i].offset_bytes = lists->sends->offset_bytes;
    }
}

static void begin(struct shim_plan *plan)
{
    plan->packs_blocks = plan->has_sum = plan->has_user_op = false;
    plan->lists.large = plan->copies.large = NULL;
    plan->task.failure = NULL;
}

void shim_plan_make(struct shim_plan *plan, const struct shim_comm *comm,
                    const struct shim_args *args, const struct shim_call *described)
{
    const struct core_call *call = &described->call;
    const struct group *group = &comm->group;
    struct shm_task *task = &plan->task;
    size_t sends = (size_t)(call->edges ? call->edges->sends.count : group->size),
           recvs = (size_t)(call->edges ? call->edges->recvs.count : group->size);
    size_t each_bytes =
        sizeof(struct core_edge) + (described->packs ? sizeof(struct shim_piece) : 0);

    begin(plan);
    task->sources = shim_scratch(&plan->lists, CORE_SCRATCH_PLAN_LISTS,
                                 recvs * sizeof *task->sources + (sends + recvs) * each_bytes);

    struct lists lists = {.sends = (struct core_edge *)(task->sources + recvs)};
    lists.recvs = lists.sends + sends;
    if (call->edges)
        copy_edges(&lists, call->edges);
    else if (call->reduction)
        list_operands(&lists, group, call);
    else if (core_coll_swaps_blocks(call->coll))
        list_blocks(&lists, group, args, described);
    else if (core_coll_has_data(call->coll))
        list_bcast(&lists, group, call);
    for (int rank = 0; !core_coll_has_data(call->coll) && rank < group->size; rank++)
        lists.sends[lists.send_count++] = lists.recvs[lists.recv_count++] =
            (struct core_edge){.peer = rank};

    plan->edges = (struct core_edges){{lists.sends, lists.send_count},
                                      {lists.recvs, lists.recv_count},
                                      .is_exact = core_settings.verify};
    task->call = *call;
    task->call.blocks = NULL;
    task->call.edges = &plan->edges;
    task->form = args->form;
    task->is_common = !core_coll_sends_blocks(call->coll);
    task->keeps_rank_order = core_settings.reproducible;
    if (!call->reduction) {
        if (described->packs)
            plan_pieces(plan, &lists, (struct shim_piece *)(lists.recvs + recvs), comm, args,
                        described);
    } else if (shim_is_indirect(described) ||
               (call->send == call->recv && core_coll_scatters(call->coll))) {
        plan_sum(plan, &lists, comm, args, described);
    }
}

char *shim_plan_make_gathered(struct shim_plan *plan, const struct shim_comm *comm,
                              const struct shim_args *args, const struct shim_call *described)
{
    const struct core_call *call = &described->call;
    struct shim_sum *sum = &plan->sum;

    begin(plan);
    begin_sum(plan, comm, args, described);
    sum->reduction = plan->has_user_op ? &plan->user_op.reduction : call->reduction;
    sum->stride_bytes = call->bytes;
    sum->input = shim_scratch(&plan->copies, CORE_SCRATCH_PLAN_COPIES,
                              ((size_t)comm->group.size + 1) * call->bytes);
    sum->operands = sum->input + call->bytes + share_of(call, comm->group.rank).offset_bytes;
    sum->result = sum->operands + (sum->operand_count - 1) * (ptrdiff_t)call->bytes;
    return sum->input + call->bytes;
}

void shim_plan_pack(struct shim_plan *plan)
{
    const struct shim_sum *sum = &plan->sum;

    if (plan->packs_blocks)
        shim_packer_pack(&plan->packer);
    else if (sum->input)
        shim_pack(sum->send, sum->count, sum->type, sum->layout, sum->input);
}

static void combine(const struct shim_sum *sum, int left, int right)
{
    char *out = right == sum->operand_count - 1 ? sum->result
                                                : sum->operands + (size_t)right * sum->stride_bytes;

    core_reduce(sum->reduction, out, sum->operands + (size_t)left * sum->stride_bytes, out,
                sum->result_bytes);
}

static void fold(const struct shim_sum *sum)
{
    int last = sum->operand_count - 1, radix = sum->radix;

    for (int rank = 1; radix == 0 && rank <= last; rank++)
        combine(sum, rank - 1, rank);
    for (int step = 1; radix > 1 && step <= last; step *= radix)
        for (int leader = last; leader > 0; leader -= step * radix)
            for (int i = 1; i < radix && leader >= i * step; i++)
                combine(sum, leader - i * step, leader);
}

int shim_plan_unpack(struct shim_plan *plan, int status)
{
    const struct shim_sum *sum = &plan->sum;

    if (plan->packs_blocks)
        shim_packer_unpack(&plan->packer, status);
    if (plan->packs_blocks || status != CORE_OK || sum->result_bytes == 0)
        return status;
    plan->user_op.status = CORE_OK;
    if (sum->reduction)
        fold(sum);
    if (sum->result != sum->recv)
        shim_unpack(sum->result, sum->recv, sum->result_count, sum->type, sum->layout);
    return plan->user_op.status;
}
