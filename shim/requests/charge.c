#include "shim/requests/charge.h"

#include "core/clock.h"
#include "core/wait.h"
#include "shim/report/stopwatch.h"

/* Under the lock: the time so far goes to the collectives in equal parts. */
static void share_out(struct shim_charge charge, const struct shim_completion *call)
{
    int count = call->served_count + call->followed_count;

    if (count == 0)
        return;

    uint64_t time_ns = shim_stopwatch_claim(charge.start_ns),
             wait_ns = core_wait_total_ns() - charge.waited_ns;
    for (int i = 0; i < count; i++) {
        bool is_served = i < call->served_count;
        struct shim_pending *pending =
            (is_served ? call->served[i] : call->followed[i - call->served_count]).pending;

        pending->time_ns += time_ns / (uint64_t)count;
        pending->wait_ns += is_served ? wait_ns / (uint64_t)count : 0;
        pending->visit.end_ns = charge.start_ns + time_ns;
    }
}

static bool are_all_done(const struct shim_completion *call)
{
    int are_done = true;

    for (int i = 0; i < call->served_count; i++)
        are_done &= shim_pending_poll(call->served[i].pending, true);
    for (int i = 0; are_done && i < call->followed_count; i++)
        pmpi.Request_get_status(call->others[call->followed[i].index], &are_done,
                                MPI_STATUS_IGNORE);
    return are_done;
}

/* Not for long: a peer may be waiting for a request that moves only while this rank waits for it.
 */
static bool await_collectives(const struct shim_completion *call, uint64_t start_ns)
{
    enum { PATIENCE_NS = 10 * 1000 * 1000 };

    /* MPICH 5 and Intel MPI end a persistent one that is asked for its status. */
    for (int i = 0; i < call->followed_count; i++)
        if (call->followed[i].pending->form == CORE_PERSISTENT)
            return false;
    for (struct core_wait wait = core_wait_for(-1); !are_all_done(call);
         (void)core_wait_step(&wait))
        if (core_clock_ns() - start_ns > PATIENCE_NS)
            return false;
    return true;
}

struct shim_charge shim_charge_begin(const struct shim_completion *call)
{
    struct shim_charge charge = {core_clock_ns(), core_wait_total_ns()};

    /* A Waitall takes its collectives first, since the time after them is not theirs. */
    if (!call->is_mixed || call->manner != SHIM_WAIT || call->quorum != SHIM_ALL ||
        !await_collectives(call, charge.start_ns))
        return charge;
    shim_lock_take();
    share_out(charge, call);
    shim_lock_give();
    return (struct shim_charge){0};
}

/* Beside other requests, the time is theirs unless a collective ends. */
static bool is_collectives_time(const struct shim_completion *call)
{
    bool has_ended = false;

    for (int i = 0; i < call->served_count; i++)
        has_ended |= call->served[i].is_delivered;
    for (int i = 0; i < call->followed_count; i++)
        has_ended |= call->followed[i].is_delivered;
    return has_ended || !call->is_mixed;
}

void shim_charge_end(struct shim_charge charge, const struct shim_completion *call)
{
    if (charge.start_ns != 0 && is_collectives_time(call))
        share_out(charge, call);
}
