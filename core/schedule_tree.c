/* Small calls, in the fewest steps: dissemination, recursive doubling and binomial trees. */
#include "core/schedule_steps.h"

/* Beyond this, a kernel call for each rank costs more than the step that gathering saves. */
enum { MAX_GATHER_RANKS = 64 };

int core_tree_barrier(struct core_schedule *self, const struct core_call *call)
{
    char mine = 0, theirs;
    int status = CORE_OK;

    (void)call;
    for (int distance = 1; distance < self->size && status == CORE_OK; distance *= 2)
        status = core_schedule_swap(self, core_schedule_peer(self, distance), &mine, 1,
                                    core_schedule_peer(self, -distance), &theirs, 1);
    return status;
}

/* Among the first `ranks`, a power of two. Both of a pair put the lower rank's sum on the left. */
static int double_up(struct core_schedule *self, const struct core_call *call, const void *sum,
                     int ranks)
{
    for (int bit = 1; bit < ranks; bit *= 2) {
        int peer = self->rank ^ bit;
        int status =
            core_schedule_swap(self, peer, sum, call->bytes, peer, self->scratch, call->bytes);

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

int core_tree_allreduce(struct core_schedule *self, const struct core_call *call)
{
    int ranks = core_floor_power(self->size), guest = self->rank + ranks, status;

    if (ranks < self->size && self->size <= MAX_GATHER_RANKS &&
        call->bytes * (size_t)self->size <= self->link->small_bytes)
        return core_halving_gather_and_reduce(self, call);

    /* A rank beyond the power of two has a lower one stand in for it. */
    if (self->rank >= ranks) {
        status = core_schedule_give(self, self->rank - ranks, call->send, call->bytes);
        if (status != CORE_OK)
            return status;
        return core_schedule_take(self, self->rank - ranks, call->recv, call->bytes);
    }
    if ((status = core_schedule_reserve(self, call->bytes)) != CORE_OK)
        return status;
    if (guest >= self->size)
        return double_up(self, call, call->send, ranks);

    if ((status = core_schedule_take(self, guest, self->scratch, call->bytes)) != CORE_OK)
        return status;
    core_reduce(call->reduction, call->recv, call->send, self->scratch, call->bytes);
    if ((status = double_up(self, call, call->recv, ranks)) != CORE_OK)
        return status;
    return core_schedule_give(self, guest, call->recv, call->bytes);
}

int core_tree_bcast(struct core_schedule *self, const struct core_call *call)
{
    struct core_branch branch = core_schedule_branch(self, call->root);
    int status = CORE_OK, children = 0;

    if (branch.parent >= 0)
        status = core_schedule_take(self, branch.parent, call->recv, call->bytes);
    for (int distance = core_floor_power(branch.ranks); distance > 0 && status == CORE_OK;
         distance /= 2)
        if (distance < branch.ranks)
            status =
                core_schedule_send(self, &self->sends[children++],
                                   core_schedule_peer(self, distance), call->recv, call->bytes);
    return status == CORE_OK ? core_schedule_await_all(self, self->sends, children) : status;
}

int core_tree_reduce(struct core_schedule *self, const struct core_call *call)
{
    struct core_branch branch = core_schedule_branch(self, call->root);
    const void *sum = call->send;
    int status = branch.ranks > 1 ? core_schedule_reserve(self, 2 * call->bytes) : CORE_OK;

    if (status != CORE_OK)
        return status;
    for (int distance = 1; distance < branch.ranks; distance *= 2) {
        void *out = branch.parent < 0 ? call->recv : self->scratch + call->bytes;

        status = core_schedule_take(self, core_schedule_peer(self, distance), self->scratch,
                                    call->bytes);
        if (status != CORE_OK)
            return status;
        core_reduce(call->reduction, out, sum, self->scratch, call->bytes);
        sum = out;
    }
    return branch.parent < 0 ? CORE_OK : core_schedule_give(self, branch.parent, sum, call->bytes);
}
