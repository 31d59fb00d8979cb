/*
 * Stock's collective sends its messages through the same queues as the program's, so it pushes out
 * and takes in what lies ahead of them. The standard does not promise that, but programs rely on
 * it: they read a buffer without a Wait, take the first "no" of MPI_Iprobe for an answer, reuse the
 * room of a Bsend, or compute while their sends arrive. So our collective drains MPI too.
 *
 * That costs nothing where no message is under way. To find out, ranks tell each other a few bits
 * of news from shim/traffic/traffic.h, which ride on the collective. What ranks do jointly follows
 * from the news alone.
 */
#pragma once

#include "shim/args.h"
#include "shim/comm/comm.h"
#include "shim/traffic/traffic.h"

enum {
    SHIM_NEWS_MOVES = 0x1f,   /* more bits for more of them since the last news; none for none */
    SHIM_NEWS_UNEVEN = 0x20,  /* the balance is not 0 */
    SHIM_NEWS_UNUSUAL = 0x40, /* nor is it the communicator's usual one */
    SHIM_NEWS_ALL = 0x7f,
};

/* After MPI_Init, and before MPI_Finalize. */
void shim_drain_start(void) PER_ABI(shim_drain_start);
void shim_drain_finish(void) PER_ABI(shim_drain_finish);

unsigned shim_drain_tell(struct shim_comm *comm, enum core_coll coll, int root)
    PER_ABI(shim_drain_tell);
int shim_drain_heed(struct shim_comm *comm, enum core_coll coll, int root) PER_ABI(shim_drain_heed);

/* In place of shim_drain_after, where all ranks have taken a route that carries no news. */
int shim_drain_jointly(struct shim_comm *comm, enum core_coll coll, int root)
    PER_ABI(shim_drain_jointly);

/* Once or more before a call that is not stock's. A rank that is alone drains nothing, as on stock
 * MPI. */
CORE_INLINE void shim_drain_before(struct shim_comm *comm, const struct shim_args *args)
{
    const struct shim_news *news = &comm->news;

    if (CORE_UNLIKELY((SHIM_TRAFFIC(moves) ^ news->told_all.moves) | SHIM_TRAFFIC(balance) |
                      news->usual_balance) &&
        comm->group.ledger)
        comm->group.ledger->news |= shim_drain_tell(comm, args->coll, args->root);
}

/* After it, with its status. Returns the status of both. */
CORE_INLINE int shim_drain_after(struct shim_comm *comm, const struct shim_args *args, int status)
{
    const struct core_ledger *ledger = comm->group.ledger;
    /* A receiver with too little room is still in step with the others. */
    bool is_in_step = status == CORE_OK || status == CORE_ERR_TRUNCATED;

    if (!ledger ||
        CORE_LIKELY(!((ledger->news & SHIM_NEWS_ALL) | SHIM_TRAFFIC(open) | SHIM_TRAFFIC(tasks) |
                      SHIM_TRAFFIC(is_exposed))) ||
        !is_in_step)
        return status;

    int drained = shim_drain_heed(comm, args->coll, args->root);
    return status == CORE_OK ? drained : status;
}

/*
 * The same around a task (shm/board/board.h), whose ranks can do nothing jointly. A reader polls
 * for what its senders' news says. A rank whose sends may be waiting for room `is_backed_up`: its
 * notice must go through MPI, behind them.
 */
unsigned shim_drain_tell_moves(struct shim_mark *told, bool *out_is_backed_up)
    PER_ABI(shim_drain_tell_moves);

CORE_INLINE unsigned shim_drain_tell_task(struct shim_mark *told, bool *out_is_backed_up)
{
    return CORE_UNLIKELY(SHIM_TRAFFIC(moves) != told->moves) || shim_traffic_is_pending()
               ? shim_drain_tell_moves(told, out_is_backed_up)
               : 0;
}

void shim_drain_after_task(unsigned news, unsigned sender_count) PER_ABI(shim_drain_after_task);
