/* Small calls, in the fewest steps: dissemination, recursive doubling and binomial trees. */
#include "sched/steps.h"

/* Beyond this, a kernel call for each rank costs more than the step that gathering saves. */
enum { MAX_GATHER_RANKS = 64 };

/* Empty frames, to the right if `direction` is 1, and to the left if it is -1. */
static int disseminate(struct sched_engine *self, int direction)
{
    int status = CORE_OK;

    for (int distance = 1; distance < self->size && status == CORE_OK; distance *= 2)
        status = sched_swap(self, sched_peer(self, direction * distance), NULL, 0,
                            sched_peer(self, -direction * distance), NULL, 0);
    return status;
}

int sched_tree_barrier(struct sched_engine *self, const struct core_call *call)
{
    (void)call;
    return disseminate(self, 1);
}

/* The frames of the call's halving schedule, without its data. */
int sched_tree_compare(struct sched_engine *self, const struct core_call *call)
{
    return sched_verdict(self, disseminate(self, core_coll_gathers(call->coll) ? -1 : 1));
}

/* Among the first `ranks`, a power of two. Both of a pair put the lower rank's sum on the left. */
static int double_up(struct sched_engine *self, const struct core_call *call, const void *sum,
                     int ranks)
{
    for (int bit = 1; bit < ranks; bit *= 2) {
        int peer = self->rank ^ bit;
        int status = sched_swap(self, peer, sum, call->bytes, peer, self->scratch, call->bytes);

        if (status != CORE_OK)
            return status;
        if (self->rank < peer)
            core_reduce(call->reduction, call->recv, sum, self->scratch, call->bytes);
        else
            core_reduce(call->reduction, call->recv, self->scratch, sum, call->bytes);
        sum = call->recv;
    }
    return CORE_OK;
}

int sched_tree_allreduce(struct sched_engine *self, const struct core_call *call)
{
    int ranks = sched_floor_power(self->size), guest = self->rank + ranks, status;

    if (ranks < self->size && self->size <= MAX_GATHER_RANKS &&
        call->bytes * (size_t)self->size <= self->link->small_bytes)
        return sched_halving_gather_and_reduce(self, call);

    /* A rank beyond the power of two has a lower one stand in for it. */
    if (self->rank >= ranks) {
        status = sched_give(self, self->rank - ranks, call->send, call->bytes);
        if (status != CORE_OK)
            return status;
        return sched_take(self, self->rank - ranks, call->recv, call->bytes);
    }
    if ((status = sched_reserve(self, call->bytes)) != CORE_OK)
        return status;
    if (guest >= self->size)
        return double_up(self, call, call->send, ranks);

    if ((status = sched_take(self, guest, self->scratch, call->bytes)) != CORE_OK)
        return status;
    core_reduce(call->reduction, call->recv, call->send, self->scratch, call->bytes);
    if ((status = double_up(self, call, call->recv, ranks)) != CORE_OK)
        return status;
    return sched_give(self, guest, call->recv, call->bytes);
}

int sched_tree_bcast_listen(struct sched_engine *self, const struct core_call *call)
{
    int parent = sched_branch(self, call->root).parent;

    self->lengths = call->bytes;
    if (parent == SCHED_NOBODY)
        return CORE_OK;

    int status = sched_take_frame(self, parent);
    if (status == CORE_OK) {
        self->lengths = self->incoming->lengths;
        self->engine.ledger->news = self->incoming->news;
    }
    return status;
}

int sched_tree_bcast_relay(struct sched_engine *self, const struct core_call *whole, bool carries)
{
    struct sched_branch branch = sched_branch(self, whole->root);
    size_t bytes = carries ? whole->bytes : 0;
    int status = CORE_OK, sends = 0;

    if (branch.parent != SCHED_NOBODY)
        status = sched_take_payload(self, branch.parent, whole->recv, bytes);
    if (status != CORE_OK || branch.ranks == 1)
        return status;
    sched_fill_frame(self, whole->recv, bytes);
    for (int distance = sched_floor_power(branch.ranks - 1); distance > 0 && status == CORE_OK;
         distance /= 2, sends += 2)
        status =
            sched_send_frame(self, &self->sends[sends], sched_peer(self, distance), whole->recv);
    return status == CORE_OK ? sched_await_all(self, self->sends, sends) : status;
}

int sched_tree_reduce(struct sched_engine *self, const struct core_call *call)
{
    struct sched_branch branch = sched_branch(self, call->root);
    const void *sum = call->send;
    int status = branch.ranks > 1 ? sched_reserve(self, 2 * call->bytes) : CORE_OK;

    if (status != CORE_OK)
        return status;
    for (int distance = 1; distance < branch.ranks; distance *= 2) {
        void *out = branch.parent < 0 ? call->recv : self->scratch + call->bytes;

        status = sched_take(self, sched_peer(self, distance), self->scratch, call->bytes);
        if (status != CORE_OK)
            return status;
        core_reduce(call->reduction, out, sum, self->scratch, call->bytes);
        sum = out;
    }
    return branch.parent < 0 ? CORE_OK : sched_give(self, branch.parent, sum, call->bytes);
}
