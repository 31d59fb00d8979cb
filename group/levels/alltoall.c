/* Alltoall(v,w) between hosts: which blocks go in bundles, and which directly. */
#include "group/levels/bundles.h"
#include "group/levels/edges.h"

/* Beyond this, comparing lengths ahead of an Alltoall costs next to nothing, and a copy of its
 * input much memory. */
enum { MAX_STRAIGHT_BYTES = 8 * CORE_MIB };

/* Room for an edge and a LEVELS_DONE for each rank. */
struct lists {
    struct core_scratch scratch;
    struct core_edge *edges;
    uint8_t *done;
    char *extra; /* aligned as an edge is */
};

static int take_lists(const struct levels *self, size_t extra_bytes, struct lists *lists)
{
    size_t size = (size_t)self->size;

    lists->edges = (void *)core_scratch_take(&lists->scratch, CORE_SCRATCH_PEERS,
                                             size * (sizeof *lists->edges + 1) + extra_bytes);
    if (!lists->edges)
        return CORE_ERR_MEMORY;
    lists->extra = (char *)(lists->edges + size);
    lists->done = memset(lists->extra + extra_bytes, 0, size);
    return CORE_OK;
}

/* Of an Alltoall, or of one that has no data if `block_bytes` is 0. */
static struct core_edges even_edges(const struct levels *self, size_t block_bytes,
                                    struct core_edge *out)
{
    int count = 0;

    for (int rank = 0; rank < self->size; rank++)
        if (rank != self->rank || self->call->send != self->call->recv)
            out[count++] = (struct core_edge){rank, rank, (ptrdiff_t)((size_t)rank * block_bytes),
                                              block_bytes};
    return (struct core_edges){{out, count}, {out, count}, true, true};
}

static struct core_call with_edges(const struct core_call *even, const struct core_edges *edges)
{
    struct core_call call = *even;

    call.coll = CORE_ALLTOALLV;
    call.edges = edges;
    return call;
}

/*
 * The blocks compare the lengths themselves: one from another host does not fit if its sender has
 * other lengths, or has tried bundles. A room may have been written by then, but only with what its
 * sender will send again. In place, the blocks go from a copy, which undoes that.
 */
static int run_straight(struct levels *self, struct levels_round *round, const struct lists *lists)
{
    struct core_ledger *ledger = self->engine.ledger;
    struct core_edges edges = even_edges(self, self->call->block_bytes, lists->edges);
    struct core_call call = with_edges(self->call, &edges);

    if (call.send == call.recv)
        call.send = memcpy(lists->extra, call.send, call.bytes);

    int status = levels_round_start(round, (struct levels_job){.call = &call});

    if (status == CORE_OK)
        status = group_levels_abstain(self);
    if (status == CORE_OK && !core_ledger_has_dissent(ledger))
        status = group_levels_local_edges(self, round, &call);
    if (status == CORE_OK)
        status = levels_round_finish(round);
    if (status != CORE_OK || (round->misfit == CORE_OK && !core_ledger_has_dissent(ledger)))
        return status;
    if (call.send != self->call->send)
        memcpy(call.recv, call.send, call.bytes);
    ledger->news |= CORE_NEWS_DISSENT;
    return CORE_ERR_LENGTHS;
}

/* Bundles go first, even empty ones, and compare the lengths. If a host sends none, one of its
 * ranks has gone straight, and each swaps a block with this rank, which is empty this way. */
static int run_compared(struct levels *self, struct levels_round *round, const struct lists *lists)
{
    struct core_edges edges = even_edges(self, self->call->block_bytes, lists->edges),
                      no_data = even_edges(self, 0, (void *)lists->extra);
    struct core_call call = with_edges(self->call, &edges),
                     refusal = levels_call_of(CORE_ALLTOALLV, &no_data);
    bool is_small = call.bytes > 0 && call.block_bytes <= group_levels_bundle_limit(self);

    round->offered = &refusal;
    round->offered_done = lists->done;

    int status = group_levels_bundle(self, round, is_small ? &call : NULL, lists->done);

    round->offered = NULL;
    if (status == CORE_OK && core_ledger_has_dissent(self->engine.ledger)) {
        status = levels_round_run(round, (struct levels_job){&refusal, .done = lists->done});
        return status == CORE_OK ? CORE_ERR_LENGTHS : status;
    }
    if (status != CORE_OK || call.bytes == 0)
        return status;
    return is_small ? group_levels_local_edges(self, round, &call)
                    : group_levels_all_edges(self, round, &call);
}

int group_levels_alltoall(struct levels *self, struct levels_round *round)
{
    const struct core_call *call = self->call;
    bool goes_straight =
        call->block_bytes > group_levels_bundle_limit(self) && call->bytes <= MAX_STRAIGHT_BYTES;
    size_t extra_bytes = !goes_straight             ? (size_t)self->size * sizeof(struct core_edge)
                         : call->send == call->recv ? call->bytes
                                                    : 0;
    struct lists lists;
    int status = take_lists(self, extra_bytes, &lists);

    if (status == CORE_OK)
        status = (goes_straight ? run_straight : run_compared)(self, round, &lists);
    core_scratch_give_back(&lists.scratch);
    return status;
}

static bool has_every_peer(const struct levels *self, struct core_edge_list list)
{
    return list.count == self->size ||
           (list.count == self->size - 1 &&
            (self->rank == list.count || list.items[self->rank].peer != self->rank) &&
            (self->rank == 0 || list.items[self->rank - 1].peer != self->rank));
}

/* Only a rank that waits for all others anyway may wait for their bundles. */
static bool wants_bundles(const struct levels *self)
{
    const struct core_edges *edges = self->call->edges;
    size_t limit_bytes = group_levels_bundle_limit(self);
    int small_count = 0;

    if (self->roster->widest == 1 || !has_every_peer(self, edges->sends) ||
        !has_every_peer(self, edges->recvs))
        return false;
    for (int i = 0; i < edges->sends.count; i++)
        small_count += edges->sends.items[i].bytes <= limit_bytes;
    return 2 * small_count > edges->sends.count;
}

/* The blocks that stay on this host also tell it whether all its ranks want bundles. */
static int run_bundled(struct levels *self, struct levels_round *round, uint8_t *done)
{
    struct core_ledger *ledger = self->engine.ledger;

    round->offered = self->call;
    round->offered_done = done;

    int status = group_levels_local_edges(self, round, self->call);
    bool all_want_them = !core_ledger_has_dissent(ledger);

    ledger->news &= ~(unsigned)CORE_NEWS_DISSENT;
    if (status == CORE_OK && all_want_them)
        status = group_levels_bundle(self, round, self->call, done);
    round->offered = NULL;
    return status == CORE_OK
               ? levels_round_run(round, (struct levels_job){self->call, .done = done})
               : status;
}

static int run_unbundled(struct levels *self, struct levels_round *round,
                         const struct core_call *remote)
{
    struct core_ledger *ledger = self->engine.ledger;
    int status = levels_round_start(round, (struct levels_job){.call = remote});

    round->may_plead = true;
    ledger->news |= CORE_NEWS_DISSENT;
    if (status == CORE_OK)
        status = group_levels_local_edges(self, round, self->call);
    ledger->news &= ~(unsigned)CORE_NEWS_DISSENT;
    return status == CORE_OK ? levels_round_finish(round) : status;
}

/* Fills `out` with an empty edge for each rank that the list lacks, and with its own if asked. */
static struct core_edge_list complete(const struct levels *self, struct core_edge_list list,
                                      bool keeps_own, struct core_edge *out)
{
    int count = 0;

    for (int rank = 0, i = 0; rank < self->size; rank++) {
        if (i == list.count || list.items[i].peer != rank)
            out[count++] = (struct core_edge){.peer = rank};
        else if (i++, keeps_own)
            out[count++] = list.items[i - 1];
    }
    return (struct core_edge_list){out, count};
}

/* Where stock MPI sends empty blocks, a program may leave room for one that is missing. But not all
 * of its algorithms wait for them, so this rank does only briefly. */
static int run_with_empty_blocks(struct levels *self, struct levels_round *round,
                                 struct core_edge *room)
{
    struct core_edges edges = *self->call->edges;
    struct core_call call = *self->call;

    call.edges = &edges;
    edges.sends = complete(self, edges.sends, true, room);

    int status = run_unbundled(self, round, &call);

    edges.sends = (struct core_edge_list){0};
    edges.recvs = complete(self, edges.recvs, false, room);
    return status == CORE_OK
               ? levels_round_run(round, (struct levels_job){&call, .is_optional = true})
               : status;
}

int group_levels_alltoallv(struct levels *self, struct levels_round *round)
{
    const struct core_call *call = self->call;
    bool bundles = wants_bundles(self);

    if (!bundles && !(self->habits.sends_empty_blocks && call->coll == CORE_ALLTOALLV &&
                      !call->edges->is_matched))
        return run_unbundled(self, round, call);

    struct lists lists;
    int status = take_lists(self, 0, &lists);

    if (status == CORE_OK)
        status = bundles ? run_bundled(self, round, lists.done)
                         : run_with_empty_blocks(self, round, lists.edges);
    core_scratch_give_back(&lists.scratch);
    return status;
}
