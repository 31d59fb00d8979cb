/* Small calls, in the fewest steps: the rounds of sched/pattern.h, and trees. */
#include "sched/steps.h"

/* Empty frames, on the legs that the call's medium schedule takes first. */
int sched_tree_barrier(struct sched_engine *self, const struct core_call *call)
{
    bool gathers = core_coll_gathers(call->coll);
    struct sched_pattern pattern;
    int status = CORE_OK;

    if (gathers)
        sched_pattern_owned(self->rank, self->size, 0, &pattern);
    else
        sched_pattern_free(self->rank, self->size, sched_radix(self->size), &pattern);
    for (int i = 0; i < pattern.round_count && status == CORE_OK; i++) {
        const struct sched_round *round =
            &pattern.rounds[gathers ? pattern.round_count - 1 - i : i];
        struct sched_swap swaps[SCHED_MAX_LEGS];

        for (int n = 0; n < round->radix - 1; n++) {
            const struct sched_leg *leg = &round->legs[n];

            swaps[n] = (struct sched_swap){.to = gathers ? leg->from : leg->to,
                                           .from = gathers ? leg->to : leg->from};
        }
        status = sched_swap_all(self, swaps, round->radix - 1);
    }
    return status;
}

int sched_tree_compare(struct sched_engine *self, const struct core_call *call)
{
    return sched_verdict(self, sched_tree_barrier(self, call));
}

static void add(const struct core_call *call, void *out, const void *mine, const void *theirs,
                bool is_lower)
{
    core_reduce(call->reduction, out, is_lower ? mine : theirs, is_lower ? theirs : mine,
                call->bytes);
}

/* All of a round add up in pairs, with the lower ranks' sum on the left. */
static int double_once(struct sched_engine *self, const struct core_call *call, const void *sum,
                       const struct sched_round *round)
{
    struct sched_swap swaps[SCHED_MAX_LEGS] = {0};
    bool is_lower = !(self->rank & round->stride);

    for (int i = 0; i < round->radix - 1; i++)
        swaps[i] = (struct sched_swap){.to = round->legs[i].to,
                                       .from = round->legs[i].from,
                                       .send = sum,
                                       .recv = self->scratch + (size_t)i * call->bytes,
                                       .send_bytes = call->bytes,
                                       .recv_bytes = call->bytes,
                                       .may_stay = true};

    int status = sched_swap_all(self, swaps, round->radix - 1);
    if (status != CORE_OK)
        return status;
    add(call, call->recv, sum, swaps[0].recv, is_lower);
    if (round->radix == 4) {
        add(call, swaps[1].recv, swaps[1].recv, swaps[2].recv, is_lower);
        add(call, call->recv, call->recv, swaps[1].recv, !(self->rank & 2 * round->stride));
    }
    return CORE_OK;
}

static int take_and_add(struct sched_engine *self, const struct core_call *call, int from,
                        const void *sum, void *out)
{
    struct sched_swap swap = {SCHED_NOBODY, from, .recv = self->scratch, .recv_bytes = call->bytes,
                              .may_stay = true};
    int status = sched_swap_all(self, &swap, 1);

    if (status == CORE_OK)
        add(call, out, sum, swap.recv, true);
    return status;
}

/* Among the first `ranks`, a power of two. */
static int double_up(struct sched_engine *self, const struct core_call *call, const void *sum,
                     int ranks)
{
    struct sched_pattern pattern;
    int status = CORE_OK;

    sched_pattern_free(self->rank, ranks, sched_radix(self->size), &pattern);
    for (int i = 0; i < pattern.round_count && status == CORE_OK; i++)
        status = double_once(self, call, i == 0 ? sum : call->recv, &pattern.rounds[i]);
    return status;
}

int sched_tree_allreduce(struct sched_engine *self, const struct core_call *call)
{
    int ranks = sched_floor_power(self->size), guest = self->rank + ranks, status;

    if (call->bytes <= self->limits[CORE_ALLREDUCE].gather_bytes)
        return sched_halving_gather_and_reduce(self, call);

    /* A rank beyond the power of two has a lower one stand in for it. */
    if (self->rank >= ranks) {
        status = sched_give(self, self->rank - ranks, call->send, call->bytes);
        if (status != CORE_OK)
            return status;
        return sched_take(self, self->rank - ranks, call->recv, call->bytes);
    }
    if ((status = sched_reserve(self, (size_t)(sched_radix(self->size) - 1) * call->bytes)) !=
        CORE_OK)
        return status;
    if (guest >= self->size)
        return double_up(self, call, call->send, ranks);

    if ((status = take_and_add(self, call, guest, call->send, call->recv)) != CORE_OK)
        return status;
    if ((status = double_up(self, call, call->recv, ranks)) != CORE_OK)
        return status;
    return sched_give(self, guest, call->recv, call->bytes);
}

int sched_tree_bcast_listen(struct sched_engine *self, const struct core_call *call)
{
    int parent = sched_branch(self, call->root, sched_radix(self->size)).parent;

    self->lengths = call->bytes;
    if (parent == SCHED_NOBODY)
        return CORE_OK;

    int status = sched_take_frame(self, parent);
    if (status == CORE_OK) {
        self->lengths = self->incoming[0]->lengths;
        self->engine.ledger->news = self->incoming[0]->news;
    }
    return status;
}

/* Takes the data that goes with the frame from the parent. */
static int take_data(struct sched_engine *self, const struct core_call *whole, int parent)
{
    const struct sched_frame *frame = *self->incoming;

    if (!sched_rides(self, frame->bytes)) {
        int status = sched_recv(self, self->recvs, parent, whole->recv, frame->bytes);

        return status == CORE_OK ? sched_await(self, self->recvs) : status;
    }
    if (frame->bytes > 0)
        memcpy(whole->recv, frame->payload, frame->bytes);
    return CORE_OK;
}

/* A frame goes on as it came, and to the farthest children even before this rank takes the data. */
int sched_tree_bcast_relay(struct sched_engine *self, const struct core_call *whole, bool carries)
{
    int radix = sched_radix(self->size), status = CORE_OK;
    struct sched_branch branch = sched_branch(self, whole->root, radix);
    struct sched_frame *frame = *self->incoming;
    size_t bytes = carries ? whole->bytes : 0;

    if (branch.parent == SCHED_NOBODY)
        sched_fill_frame(self, whole->recv, bytes, frame);
    else if (frame->bytes != bytes)
        return core_ledger_blame_excerpt(self->engine.ledger, &frame->excerpt);
    else if (branch.stride == 0)
        return take_data(self, whole, branch.parent);
    else
        frame->excerpt = core_ledger_excerpt(self->engine.ledger);
    for (int stride = branch.stride; stride > 0 && status == CORE_OK; stride /= radix) {
        int children = sched_branch_children(branch, stride, radix), sends = 0;

        for (int i = 1; i <= children && status == CORE_OK; i++)
            status =
                sched_send_frame(self, &self->sends[sends++], sched_peer(self, i * stride), frame);
        if (status == CORE_OK && stride == branch.stride && branch.parent != SCHED_NOBODY)
            status = take_data(self, whole, branch.parent);
        for (int i = 1; i <= children && !sched_rides(self, bytes) && status == CORE_OK; i++)
            status = sched_send(self, &self->sends[sends++], sched_peer(self, i * stride),
                                whole->recv, bytes);
        if (status == CORE_OK)
            status = sched_await_all(self, self->sends, sends);
    }
    return status;
}

int sched_tree_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct sched_branch branch = sched_branch(self, call->root, 2);
    const void *sum = call->send;
    int status = branch.ranks > 1 ? sched_reserve(self, 2 * call->bytes) : CORE_OK;

    if (status != CORE_OK)
        return status;
    for (int distance = 1; distance < branch.ranks; distance *= 2) {
        void *out = branch.parent < 0 ? call->recv : self->scratch + call->bytes;

        if ((status = take_and_add(self, call, sched_peer(self, distance), sum, out)) != CORE_OK)
            return status;
        sum = out;
    }
    return branch.parent < 0 ? CORE_OK : sched_give(self, branch.parent, sum, call->bytes);
}
