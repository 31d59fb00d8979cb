#include "shim/traffic/drain.h"

#include "core/log.h"
#include "core/wait.h"
#include "shim/datatype/types.h"
#include "shim/world.h"

#include <stdlib.h>

/* MPI does not say whether a poll found work, and MPICH takes one message in each. */
enum {
    FEW_MOVES = 4,      /* so many messages fit any MPI's queue, and none stays with its sender */
    QUEUED_MOVES = 16,  /* so many fit the MPICH family's */
    MANY_MOVES = 1024,  /* beside so many, a call of stock MPI costs nothing */
    CHEAP_POLLS = 32,   /* more cost more than such a call */
    READER_POLLS = 256, /* the most with no joint drain, unless one rank has made more moves */
    SPARE_POLLS = 2,
    LOCAL_DRAINS = 64, /* between two joint ones, which alone can learn the usual balance */
};

enum { UNSETTLED = SHIM_NEWS_UNEVEN | SHIM_NEWS_UNUSUAL };

#define ACTION "follow the program's messages"

static bool is_hidden;
static atomic_bool was_chased;
static MPI_Datatype int64_type;

/* What each bit of the news stands for. Up to QUEUED_MOVES of which none is heavy need one poll in
 * all, and so count as one. */
static const unsigned move_levels[] = {1, FEW_MOVES, QUEUED_MOVES, 128, MANY_MOVES};

static unsigned news_of_moves(unsigned moves, bool are_heavy)
{
    unsigned level = are_heavy || moves > QUEUED_MOVES;

    while (level > 0 && level + 1 < CORE_LENGTH(move_levels) && moves > move_levels[level])
        level++;
    return moves > 0 ? (2U << level) - 1 : 0;
}

/* The most that any rank has made, rounded up. */
static unsigned moves_in(unsigned news)
{
    return news & SHIM_NEWS_MOVES ? move_levels[31 - __builtin_clz(news & SHIM_NEWS_MOVES)] : 0;
}

static struct shim_mark mark_now(void)
{
    return (struct shim_mark){SHIM_TRAFFIC(moves), SHIM_TRAFFIC(heavy), SHIM_TRAFFIC(one_sided)};
}

/*
 * Where ranks do not share their news, as in a Reduce, they can do nothing jointly. A rank whose
 * sends may be waiting for room sends an empty message behind them to each of its readers, as stock
 * MPI would, and they throw it away.
 */
static void chase(const struct shim_comm *comm, int reader)
{
    MPI_Request request;
    int world_rank = reader;

    if (reader == comm->group.rank || reader == comm->group.size)
        return;
    if (comm->coord.comm != pmpi.comm_world)
        shim_comm_world_ranks(comm, 1, &reader, &world_rank);
    if (mpi_complete(
            pmpi.Isend(NULL, 0, pmpi.byte, world_rank, SHIM_TAG_CHASER, shim_world.comm, &request),
            &request, ACTION) != CORE_OK)
        shim_world_stop(true);
}

static void chase_sends(const struct shim_comm *comm, enum core_coll coll, int root)
{
    if (!core_coll_has_edges(coll)) {
        chase(comm, core_coll_scans(coll) ? comm->group.rank + 1 : root);
        return;
    }
    for (int i = 0; i < comm->edge_room->edges.sends.count; i++)
        chase(comm, comm->edge_room->edges.sends.items[i].peer);
}

/* From how many ranks this one has had data, at most. */
static unsigned sender_count(const struct shim_comm *comm, enum core_coll coll, int root)
{
    if (core_coll_has_edges(coll))
        return (unsigned)comm->edge_room->edges.recvs.count;
    if (core_coll_scans(coll))
        return (unsigned)comm->group.rank;
    if (core_coll_is_from_root(coll))
        return 1;
    return core_coll_is_to_root(coll) && root != comm->group.rank ? 0
                                                                  : (unsigned)comm->group.size - 1;
}

static void discard_chasers(void)
{
    MPI_Message message;
    int found = 0;

    atomic_store_explicit(&was_chased, true, memory_order_relaxed);
    while (pmpi.Improbe(MPI_ANY_SOURCE, SHIM_TAG_CHASER, shim_world.comm, &found, &message,
                        MPI_STATUS_IGNORE) == MPI_SUCCESS &&
           found)
        pmpi.Mrecv(NULL, 0, pmpi.byte, &message, MPI_STATUS_IGNORE);
}

/* There stock MPI carries the data, and so no news. */
static bool is_stock_inside(const struct shim_comm *comm, enum core_coll coll)
{
    return group_runs_on(&comm->group, coll, CORE_ENGINE_ORDERED);
}

/* Each move is told once. */
static unsigned take_news(struct shim_news *state, enum core_coll coll)
{
    struct shim_mark now = mark_now();
    struct shim_mark *told = !core_coll_shares_news(coll)   ? &state->told_some
                             : core_coll_is_from_root(coll) ? &state->told_as_root
                                                            : &state->told_all;
    unsigned balance = SHIM_TRAFFIC(balance);
    unsigned news = news_of_moves(
        (unsigned)core_min(now.moves - told->moves, now.moves - state->told_all.moves),
        now.heavy != told->heavy && now.heavy != state->told_all.heavy);

    if (now.one_sided != told->one_sided && now.one_sided != state->told_all.one_sided)
        news |= UNSETTLED;
    *told = now;
    return news | (balance != 0 ? SHIM_NEWS_UNEVEN : 0U) |
           (balance != state->usual_balance ? SHIM_NEWS_UNUSUAL : 0U);
}

unsigned shim_drain_tell(struct shim_comm *comm, enum core_coll coll, int root)
{
    if (is_stock_inside(comm, coll) || (core_coll_is_from_root(coll) && root != comm->group.rank))
        return 0;

    unsigned news = is_hidden ? news_of_moves(QUEUED_MOVES + 1, true) | UNSETTLED
                              : take_news(&comm->news, coll);

    if (!core_coll_shares_news(coll) && moves_in(news) > FEW_MOVES && news & SHIM_NEWS_UNEVEN)
        chase_sends(comm, coll, root);
    return news;
}

static void owe_polls(unsigned polls)
{
    atomic_store_explicit(&shim_traffic.polls,
                          (unsigned)core_min(SHIM_TRAFFIC(polls) + polls + SPARE_POLLS, MANY_MOVES),
                          memory_order_relaxed);
}

static int sum_balances(MPI_Comm handle, enum core_coll coll, unsigned moves,
                        const int64_t *balance, int64_t *out_sum)
{
    bool is_like_stock = !core_coll_has_blocks(coll);
    MPI_Op sum = shim_ops[CORE_SUM];
    MPI_Request request;

    /* This form is slower, but always goes through the queues. */
    if (pmpi.quirks.allreduce_may_overtake && (!is_like_stock || moves > QUEUED_MOVES))
        return mpi_complete(pmpi.Iallreduce(balance, out_sum, 1, int64_type, sum, handle, &request),
                            &request, ACTION);

    int code = pmpi.Allreduce(balance, out_sum, 1, int64_type, sum, handle);
    if (pmpi.quirks.allreduce_may_overtake)
        owe_polls(moves);
    if (moves <= FEW_MOVES)
        shim_traffic_catch_up();
    return mpi_status(code, ACTION);
}

/* An Allreduce passes behind the messages of only some pairs of ranks. */
static int pass_behind_all(const struct shim_comm *comm)
{
    size_t size = (size_t)comm->group.size;
    char *bytes = memset(shim_allocate(2 * size), 0, 2 * size);
    int code = pmpi.Alltoall(bytes, 1, pmpi.byte, bytes + size, 1, pmpi.byte, comm->coord.comm);

    free(bytes);
    return mpi_status(code, ACTION);
}

/* Stock's smallest call of the same shape. Where all ranks get its result, it sums their balances:
 * a program whose ranks send and receive unequally tends to do so in every step. */
static int drain_jointly(struct shim_comm *comm, enum core_coll coll, int root, unsigned moves)
{
    MPI_Comm handle = comm->coord.comm;
    int64_t balance = (int)SHIM_TRAFFIC(balance), sum = 1;
    int status;

    if (core_coll_is_from_root(coll))
        return mpi_status(pmpi.Bcast(&sum, 1, pmpi.byte, root, handle), ACTION);
    if (core_coll_is_to_root(coll)) {
        status = mpi_status(
            pmpi.Reduce(&balance, &sum, 1, int64_type, shim_ops[CORE_SUM], root, handle), ACTION);
        if (root == comm->group.rank)
            discard_chasers();
    } else if ((status = sum_balances(handle, coll, moves, &balance, &sum)) == CORE_OK &&
               sum == 0) {
        comm->news.usual_balance = (unsigned)balance;
        shim_traffic_settle(comm->news.usual_balance);
    } else if (status == CORE_OK && coll == CORE_ALLTOALL && moves > QUEUED_MOVES &&
               comm->group.size > 2) {
        status = pass_behind_all(comm);
    }
    return status;
}

int shim_drain_jointly(struct shim_comm *comm, enum core_coll coll, int root)
{
    return comm->group.size > 1 ? drain_jointly(comm, coll, root, MANY_MOVES) : CORE_OK;
}

/* Some messages are under way. */
static int drain(struct shim_comm *comm, enum core_coll coll, int root, unsigned moves)
{
    unsigned polls = moves * sender_count(comm, coll, root);
    bool is_joint = core_coll_shares_news(coll);
    bool polls_suffice = group_runs_on(&comm->group, coll, CORE_ENGINE_SHM) && moves <= FEW_MOVES &&
                         polls <= CHEAP_POLLS;

    if (is_joint && (!polls_suffice || (!core_coll_is_from_root(coll) &&
                                        comm->news.local_drains++ % LOCAL_DRAINS == 0)))
        return drain_jointly(comm, coll, root, moves);
    owe_polls(is_joint ? polls : (unsigned)core_min(polls, core_max(moves, READER_POLLS)));
    shim_traffic_catch_up();
    if (!is_joint && polls > 0 && moves > FEW_MOVES)
        discard_chasers();
    return CORE_OK;
}

int shim_drain_heed(struct shim_comm *comm, enum core_coll coll, int root)
{
    unsigned news = comm->group.ledger->news;
    bool is_settled = !(news & SHIM_NEWS_UNEVEN);
    /* Else an even balance may hide a message: its sender has had one from a rank not heard. */
    bool has_heard_all = comm->group.size == shim_world.size && !core_coll_is_from_root(coll) &&
                         !core_coll_has_edges(coll) && !core_coll_scans(coll);
    bool is_joint = core_coll_shares_news(coll);
    unsigned moves = moves_in(news);

    comm->group.ledger->news &= ~(unsigned)SHIM_NEWS_ALL;
    if (is_stock_inside(comm, coll))
        return CORE_OK;
    if (is_joint && !core_coll_has_root(coll) && !is_settled && !(news & SHIM_NEWS_UNUSUAL)) {
        shim_traffic_settle(comm->news.usual_balance);
        is_settled = true;
    }
    if (moves > 0 && (!is_settled || (!has_heard_all && moves == MANY_MOVES && is_joint)))
        return drain(comm, coll, root, moves);

    /* What may still come is a receiver's answer to an open send, or a hidden message. The next
     * query will do, but for a message that has a place to land. */
    if (moves > 0 && (!has_heard_all || shim_traffic_is_pending()))
        owe_polls(moves);
    else if (!is_settled && !is_joint)
        owe_polls(FEW_MOVES); /* another reader may have heard of it */
    if (SHIM_TRAFFIC(polls) > 0 &&
        (SHIM_TRAFFIC(is_exposed) || (!has_heard_all && SHIM_TRAFFIC(open) > 0)))
        shim_traffic_catch_up();
    else if (shim_traffic_is_pending() || SHIM_TRAFFIC(tasks) > 0)
        core_wait_progress();
    return CORE_OK;
}

unsigned shim_drain_tell_moves(struct shim_mark *told, bool *out_is_backed_up)
{
    struct shim_mark now = mark_now();
    unsigned moves = is_hidden ? FEW_MOVES : now.moves - told->moves;
    int balance = (int)SHIM_TRAFFIC(balance);
    bool are_heavy = is_hidden || now.heavy != told->heavy;
    bool is_uneven = is_hidden || balance != 0 || now.one_sided != told->one_sided;

    *told = now;
    *out_is_backed_up = moves > QUEUED_MOVES && balance > 0;
    return news_of_moves(moves, are_heavy) | (is_uneven ? SHIM_NEWS_UNEVEN : 0U);
}

void shim_drain_after_task(unsigned news, unsigned sender_count)
{
    static _Atomic unsigned calls;
    unsigned moves = CORE_UNLIKELY(news) ? moves_in(news) : 0,
             count = atomic_load_explicit(&calls, memory_order_relaxed) + 1;

    atomic_store_explicit(&calls, count, memory_order_relaxed);
    if (moves > 0 && news & SHIM_NEWS_UNEVEN) {
        owe_polls((unsigned)core_min((size_t)moves * sender_count, core_max(moves, READER_POLLS)));
        shim_traffic_catch_up();
        return;
    }
    if (moves > 0)
        owe_polls(moves);
    /* A program may loop on collectives that never have to wait, until a message gets through. */
    if (shim_traffic_is_pending() || count % 256 == 0)
        core_wait_progress();
}

void shim_drain_start(void)
{
    int thread_level;

    pmpi.Query_thread(&thread_level);
    shim_traffic.is_serial = thread_level != MPI_THREAD_MULTIPLE;
    shim_traffic.no_proc_message = (uintptr_t)MPI_MESSAGE_NO_PROC;
#ifdef OPEN_MPI
    shim_traffic.fortran_no_proc_message = 1;
#else
    shim_traffic.fortran_no_proc_message = shim_traffic.no_proc_message;
#endif
    shim_traffic.queued_send = mpi_quirks_queued_send(false);
    shim_traffic.fortran_queued_send = mpi_quirks_queued_send(true);
    shim_traffic.proc_null = MPI_PROC_NULL;
    shim_traffic.has_wide_handles = sizeof(MPI_Request) > sizeof(int);
    shim_traffic.counts_old_fortran = pmpi.quirks.fortran_skips_c_names;
    shim_traffic.counts_f08 = mpi_library_find().abi != MPI_LIBRARY_STANDARD;
    shim_traffic.is_counting = true;
    int64_type = MPI_INT64_T;
    is_hidden = shim_traffic_is_hidden();
    if (is_hidden) {
        core_log(CORE_LOG_INFO, "another library takes MPI's point-to-point calls first, so every "
                                "collective also calls stock MPI; preload pgshim first");
        shim_traffic.is_exposed = true;
        /* No mark reaches it, so there is always news. */
        shim_traffic_begin(SHIM_ROLE_ONE_SIDED, 0);
    }
}

void shim_drain_finish(void)
{
    if (!was_chased)
        return;
    shim_traffic_catch_up();
    discard_chasers();
}
